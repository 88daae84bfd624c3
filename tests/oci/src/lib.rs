//! A stand-in for Oracle's `libclntsh`: the OCI calls that ODPI-C makes, answered by the simulated
//! database at the connect string `127.0.0.1:PORT/SERVICE`.
//!
//! Every exported function trusts its pointers as the real library does: handles are the ones that
//! it handed out, and buffers have the sizes that OCI documents.

mod attributes;
mod buffers;
mod environment;
mod link;
mod session;
mod statement;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::{env, fs, io};

/// Links the built library into `dir` under the name that ODPI-C loads. It is found beside the
/// running test or example, where cargo puts it for any target that depends on this crate.
pub fn install(dir: &Path) -> io::Result<()> {
    let executable = env::current_exe()?;
    let name = format!("{DLL_PREFIX}redotap_oci{DLL_SUFFIX}");
    let mut candidates = executable.ancestors().skip(1).take(2).map(|folder| folder.join("deps").join(&name));
    let Some(library) = candidates.find(|path| path.exists()) else {
        return Err(io::Error::new(io::ErrorKind::NotFound, format!("no {name} near {}", executable.display())));
    };
    fs::create_dir_all(dir)?;
    let link = dir.join(format!("{DLL_PREFIX}clntsh{DLL_SUFFIX}"));
    match std::os::unix::fs::symlink(&library, &link) {
        Err(_) if fs::read_link(&link).is_ok_and(|target| target == library) => Ok(()),
        result => result,
    }
}
