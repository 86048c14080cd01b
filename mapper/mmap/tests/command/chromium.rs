//! Drives headless Chromium through its DevTools protocol, over a pipe.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1280,900";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    calls: u64,
    session: Option<Value>,
    /// What the browser has said unasked.
    events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// `None`, with a word on stderr, if there is no `chromium` on `PATH`. With `CI` set, that is a failure.
    pub fn start() -> Option<Chromium> {
        let folders = env::var_os("PATH").unwrap_or_default();
        let Some(program) =
            env::split_paths(&folders).map(|folder| folder.join("chromium")).find(|path| path.is_file())
        else {
            assert!(env::var_os("CI").is_none(), "the browser test needs `chromium` on PATH");
            // The test harness would hide `eprintln!`.
            let note = b"SKIPPED: the browser test of --report, as there is no `chromium` on PATH\n";
            std::io::stderr().write_all(note).unwrap();
            return None;
        };
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        // The protocol uses the descriptors 3 and 4.
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#]).arg(program);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.path().display()));
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        command.args(is_root.then_some("--no-sandbox")).arg("about:blank");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (pipe, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            pipe.split(0)
                .map_while(Result::ok)
                .try_for_each(|bytes| sender.send(serde_json::from_slice(&bytes).ok()?).ok())
        });
        let mut browser =
            Chromium { process, messages, calls: 0, session: None, events: Vec::new(), _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        browser.session =
            Some(
                browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}))
                    ["sessionId"]
                    .take(),
            );
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        request
            .as_object_mut()
            .unwrap()
            .extend(self.session.clone().map(|session| ("sessionId".into(), session)));
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        let id = self.calls;
        let mut reply = self.wait_for(|message| message["id"] == id);
        assert!(reply["error"].is_null(), "{request}: {reply}");
        reply["result"].take()
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(PATIENCE).expect("Chromium answers");
            if is_wanted(&message) {
                return message;
            }
            assert!(
                message["method"] != "Runtime.exceptionThrown" && message["method"] != "Log.entryAdded",
                "{message}"
            );
            self.events.push(message);
        }
    }

    /// Opens a page, waits for its footer, and checks that it asked for nothing but itself.
    pub fn open(&mut self, path: &Path) {
        let url = format!("file://{}", path.display());
        self.events.clear();
        self.call("Page.navigate", json!({"url": url}));
        self.evaluate("new Promise(function look(done) { document.querySelector('footer') ? done() : setTimeout(look, 10, done) })");
        let requests = self.events.iter().filter_map(|event| event["params"]["request"]["url"].as_str());
        assert_eq!(requests.filter(|url| !url.starts_with("data:")).count(), 1);
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut reply = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// Of the first element that a selector finds.
    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().into()
    }

    pub fn press(&mut self, key: &str) {
        let codes = [
            ("Tab", 9),
            ("End", 35),
            ("Home", 36),
            ("ArrowLeft", 37),
            ("ArrowUp", 38),
            ("ArrowRight", 39),
            ("ArrowDown", 40),
        ];
        let code = codes.iter().find(|(name, _)| *name == key).map_or(0, |(_, code)| *code);
        for kind in ["rawKeyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code}),
            );
        }
    }

    /// Moves the pointer onto what a selector finds, to so many parts of its width and height, and gives that place.
    pub fn point(&mut self, selector: &str, [across, down]: [f64; 2]) -> Value {
        let place = self.evaluate(&format!(
            "{{ const element = document.querySelector({selector:?});
                element.scrollIntoView({{block: 'center'}});
                const {{left, top, width, height}} = element.getBoundingClientRect();
                [left + {across} * width, top + {down} * height] }}"
        ));
        self.call("Input.dispatchMouseEvent", json!({"type": "mouseMoved", "x": place[0], "y": place[1]}));
        place
    }

    pub fn click(&mut self, selector: &str, parts: [f64; 2]) {
        let place = self.point(selector, parts);
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses Tab until the focus is on what a selector finds, and then each of `keys`.
    pub fn tab_to(&mut self, selector: &str, keys: &[&str]) {
        let is_there = format!("document.activeElement.matches({selector:?})");
        let arrives = |_| {
            self.press("Tab");
            self.evaluate(&is_there) == true
        };
        assert!((0..40).any(arrives), "Tab does not reach {selector}");
        keys.iter().for_each(|key| self.press(key));
    }
}

impl Drop for Chromium {
    /// It ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().ok();
    }
}
