//! Compiles an export with the system's C compiler, loads it and calls it.

#![allow(unsafe_code)]

use std::ffi::{OsString, c_int, c_void};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io, ptr};

use rayon::prelude::*;

use crate::header::{FLAGS, Interface, Role};
use crate::text::Code;

const BRIDGE: &str = "mmap_bridge";
const THIS_PROCESSOR: &str = if cfg!(target_arch = "aarch64") { "-mcpu=native" } else { "-march=native" };
/// The lines of a compiler's complaint that are shown.
const MOST_QUOTED: usize = 20;
/// These statuses are in the header.
const SMALL_WORKSPACE: c_int = 3;
const STOPPED: c_int = 4;

type Task = unsafe extern "C" fn(*mut c_void, i32);
type Bridge =
    unsafe extern "C" fn(*const *mut u8, *const [u32; 2], *const Options, *mut u8, *mut usize) -> c_int;

#[repr(C)]
struct Options {
    threads: i32,
    parallel_for: unsafe extern "C" fn(*mut c_void, i32, Task, *mut c_void),
    should_stop: unsafe extern "C" fn(*mut c_void) -> c_int,
    context: *const AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`isa=c` cannot run the C compiler `{compiler}`: {cause}; name one in the variable CC")]
    NoCompiler { compiler: String, cause: io::Error },
    #[error("the C compiler `{compiler}` failed on the exported program:\n{complaint}")]
    Refused { compiler: String, complaint: String },
    #[error("`isa=c` cannot write its temporary files: {0}")]
    Files(#[from] io::Error),
    #[error("cannot load the compiled C: {0}")]
    Loading(#[from] libloading::Error),
    #[error("out of memory: this computer cannot give the run {bytes} more bytes")]
    OutOfMemory { bytes: usize },
    #[error("out of time: the run passed its deadline")]
    Stopped,
    #[error("the exported program refused its arguments, with the status {0}")]
    Status(c_int),
}

/// An exported program in this process. It keeps the workspace of one run for the next.
pub struct Library {
    bridge: Bridge,
    workspace: Mutex<Vec<u8>>,
    _loaded: libloading::Library,
}

/// A function with one signature for all programs, which fills in the arguments and calls the exported one.
pub fn bridge(interface: &Interface) -> String {
    let (mut code, name) = (Code::default(), interface.name);
    code.line(format!("{name}_args args;"));
    code.line(format!("{name}_init(&args);"));
    if interface.main_image().is_none() {
        code.line("args.width = sides[0][0], args.height = sides[0][1];");
    }
    let mut results = Vec::new();
    for (place, (role, port, member)) in interface.members().enumerate() {
        let (array, sides) = (format!("arrays[{place}]"), format!("sides[{}]", place + 1));
        match role {
            Role::Input if port.ty.is_image() => code.line(format!(
                "args.{member}.pixels = {array}, args.{member}.width = {sides}[0], args.{member}.height = {sides}[1];"
            )),
            _ if port.ty.is_image() => code.line(format!("args.{member}.pixels = {array};")),
            Role::Input if !port.ty.is_single() => code.line(format!("args.{member} = {array};")),
            Role::Output => results.push(format!("memcpy({array}, &args.{member}, sizeof args.{member});")),
            _ => code.line(format!("if ({array}) memcpy(&args.{member}, {array}, sizeof args.{member});")),
        }
    }
    code.line(format!("int status = {name}_sizes(&args);"));
    code.line(format!("if (!status) status = {name}_run(&args, workspace, *bytes, options);"));
    code.line(format!("if (status) return *bytes = {name}_workspace_bytes(&args, options), status;"));
    results.into_iter().for_each(|result| code.line(result));
    code.line("return 0;");
    let options = format!("const {name}_options *options");
    let parameters =
        ["void *const *arrays", "const side_pair *sides", &options, "void *workspace", "size_t *bytes"];
    format!("typedef int32_t side_pair[2];\n\n{}", code.function(&format!("int {BRIDGE}"), &parameters))
}

impl Library {
    /// The variables `CC` and `CFLAGS` name the compiler and further flags, as they do for `make`.
    pub fn compile(files: &crate::Files) -> Result<Self, Error> {
        let folder = tempfile::tempdir()?;
        let [source, library] = ["program.c", "program.so"].map(|name| folder.path().join(name));
        fs::write(folder.path().join(&files.header_name), &files.header)?;
        fs::write(&source, format!("{}\n{}", files.source, files.bridge))?;

        let words = |variable| {
            Vec::from_iter(env::var(variable).unwrap_or_default().split_whitespace().map(OsString::from))
        };
        let compiler =
            Some(words("CC")).filter(|words| !words.is_empty()).unwrap_or_else(|| vec!["cc".into()]);
        let mut command = Command::new(&compiler[0]);
        command
            .args(&compiler[1..])
            .args(FLAGS)
            .args([THIS_PROCESSOR, "-fPIC", "-shared"])
            .args(words("CFLAGS"));
        let done = command.arg(&source).arg("-o").arg(&library).arg("-lm").output();
        let compiler = compiler.join(" ".as_ref()).to_string_lossy().into_owned();
        let done = done.map_err(|cause| Error::NoCompiler { compiler: compiler.clone(), cause })?;
        if !done.status.success() {
            let complaint =
                Vec::from_iter(String::from_utf8_lossy(&done.stderr).lines().take(MOST_QUOTED)).join("\n");
            return Err(Error::Refused { compiler, complaint });
        }
        // SAFETY: the library is the code above, which has no initialisers and gives the bridge this signature.
        let loaded = unsafe { libloading::Library::new(&library) }?;
        let bridge = *unsafe { loaded.get::<Bridge>(BRIDGE.as_bytes()) }?;
        Ok(Self { bridge, workspace: Mutex::default(), _loaded: loaded })
    }

    /// Runs on the threads of the current `rayon` pool. `sizes` are `WIDTH` by `HEIGHT`, and then each input's.
    ///
    /// # Safety
    ///
    /// `arrays` must have the elements of each input, parameter and output, without gaps and in the module's order. A
    /// parameter may be null. The outputs, and the states in a first frame, are written and must overlap nothing.
    pub unsafe fn run(&self, arrays: &[*mut u8], sizes: &[[u32; 2]], stop: &AtomicBool) -> Result<(), Error> {
        let options = Options {
            threads: rayon::current_num_threads() as i32,
            parallel_for,
            should_stop,
            context: stop,
        };
        // Another run of the same program may be using the kept workspace.
        let (mut kept, mut own) = (self.workspace.try_lock().ok(), Vec::new());
        let workspace = kept.as_deref_mut().unwrap_or(&mut own);
        loop {
            let mut bytes = workspace.capacity();
            // SAFETY: the caller vouches for the arrays, and the workspace has this many bytes.
            match unsafe {
                (self.bridge)(arrays.as_ptr(), sizes.as_ptr(), &options, workspace.as_mut_ptr(), &mut bytes)
            } {
                0 => return Ok(()),
                SMALL_WORKSPACE if bytes > workspace.capacity() => {
                    *workspace = Vec::new();
                    workspace.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
                }
                STOPPED => return Err(Error::Stopped),
                status => return Err(Error::Status(status)),
            }
        }
    }
}

unsafe extern "C" fn parallel_for(_: *mut c_void, count: i32, task: Task, data: *mut c_void) {
    let data = data.expose_provenance();
    // SAFETY: the tasks of one call may run at once, and their data outlives the call.
    let run =
        |index| machine::ieee::strictly(|| unsafe { task(ptr::with_exposed_provenance_mut(data), index) });
    (0..count).into_par_iter().for_each(run);
}

unsafe extern "C" fn should_stop(context: *mut c_void) -> c_int {
    // SAFETY: the context is the run's flag.
    unsafe { &*context.cast::<AtomicBool>() }.load(Ordering::Relaxed).into()
}
