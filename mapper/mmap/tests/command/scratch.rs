//! A temporary folder in which to run the command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::DynamicImage;
use ndarray::{ArrayD, IxDyn};
use ndarray_npy::{ReadableElement, WritableElement};
use serde_json::Value;
use tempfile::TempDir;

/// The pixels of `in.png`, which is 3 wide and 2 high.
pub const PIXELS: [u8; 6] = [0, 10, 100, 127, 128, 255];

/// Adds `offset` to each pixel of a 3 x 2 image, wrapping. It takes three words, and waits one cycle for the loads.
pub const ADD_LISTING: &str = "\
.format 1
.machine mesh3x2
.size 3x2
.memory 1
.controller_memory 1
.input img: image<u8> at pe 0
.param offset: u8 at controller 0 = 1
.output out: image<u8> at pe 0
    ld.u8 r0, [&img] | ld.u8 s0, [&offset]
    add r0, r0, s0
    st.8 [&out], r0
";

pub const ADD_PROGRAM: &str =
    "input img: image<u8>;\nparam offset: u8 = 1;\noutput out: image<u8>;\nout = (img + offset) & 255;\n";

/// One of each kind that runs every program.
pub const TARGETS: [&str; 4] = ["ref", "host", "mesh3x2", "ddmp"];

pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples")
}

pub struct Scratch {
    folder: TempDir,
    /// The arguments of the shell's `ulimit`, for every command.
    pub limit: Option<&'static str>,
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }
}

impl Scratch {
    /// Starts with `in.png`, `add.m` and `add.s`.
    pub fn new() -> Scratch {
        let scratch = Scratch { folder: TempDir::new().unwrap(), limit: None };
        scratch.save("in.png", image::GrayImage::from_raw(3, 2, PIXELS.into()).unwrap());
        scratch.write("add.m", ADD_PROGRAM);
        scratch.write("add.s", ADD_LISTING);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn copy_sample(&self, name: &str) {
        fs::copy(samples().join(name), self.path(name)).unwrap();
    }

    /// Writes `copy.m`, which copies an image whose pixels have the type `pixel`.
    pub fn write_copy(&self, pixel: &str) {
        self.write("copy.m", format!("input img: image<{pixel}>; output out: image<{pixel}>; out = img;"));
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn save(&self, name: &str, picture: impl Into<DynamicImage>) {
        picture.into().save(self.path(name)).unwrap();
    }

    /// Saves the top left corner of camera.png as `corner.png`.
    pub fn save_corner(&self, width: u32, height: u32) {
        let photo = image::open(samples().join("photos/camera.png")).unwrap();
        self.save("corner.png", photo.crop_imm(0, 0, width, height));
    }

    pub fn open(&self, name: &str) -> DynamicImage {
        image::open(self.path(name)).unwrap()
    }

    /// The samples of all pages, as another library than the command's reads them.
    pub fn open_tiff<T: bytemuck::Pod>(&self, name: &str) -> Vec<T> {
        let mut decoder = tiff::decoder::Decoder::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        let mut samples = Vec::new();
        loop {
            samples.extend(bytemuck::pod_collect_to_vec::<_, T>(
                decoder.read_image().unwrap().as_buffer(0).as_bytes(),
            ));
            if !decoder.more_images() {
                return samples;
            }
            decoder.next_image().unwrap();
        }
    }

    pub fn save_npy<T: WritableElement + Clone>(&self, name: &str, shape: &[usize], values: &[T]) {
        let array = ArrayD::from_shape_vec(IxDyn(shape), values.to_vec()).unwrap();
        ndarray_npy::write_npy(self.path(name), &array).unwrap();
    }

    /// The shape and the elements.
    pub fn open_npy<T: ReadableElement>(&self, name: &str) -> (Vec<usize>, Vec<T>) {
        let array: ArrayD<T> = ndarray_npy::read_npy(self.path(name)).unwrap();
        (array.shape().to_vec(), array.into_iter().collect())
    }

    pub fn names(&self) -> Vec<String> {
        let entries = self.folder.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split at white space.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mmap"));
        if let Some(limit) = self.limit {
            command = Command::new("sh");
            command.args(["-c", &format!("ulimit {limit}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_mmap")]);
        }
        command.args(line.split_whitespace()).current_dir(self.folder.path());
        command
    }

    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> Finished {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let finished = Finished { status: output.status.code(), stdout, stderr };
        assert_eq!(finished.status, Some(status), "mmap {line}\n{}", finished.stderr);
        finished
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Finished {
        self.exits(0, line)
    }

    /// The command must exit with 2, say `cause`, and leave no new file.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let before = self.names();
        let stderr = self.exits(2, line).stderr;
        assert!(stderr.contains(cause), "mmap {line}\nwanted: {cause}\nfound: {stderr}");
        assert_eq!(self.names(), before, "mmap {line}");
    }
}
