//! Starts a program of our own that refuses to run as root, and keeps it to one directory.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::{set_keepcaps, set_no_new_privs};
use nix::unistd::{Gid, Uid, geteuid, setgid, setgroups, setuid};
use rustix::thread::{
    CapabilitiesSecureBits, CapabilitySet, CapabilitySets, capabilities, configure_capability_in_ambient_set,
    set_capabilities, set_capabilities_secure_bits,
};

use super::{restrictions, sys};

const NOBODY: u32 = 65534;

/// Gives it `home`. Where the kernel has Landlock, it can write nowhere else and open no TCP connection.
pub fn restrict(command: &mut Command, home: &Path) -> io::Result<()> {
    let is_root = geteuid().is_root();
    let has_other_users =
        is_root && (home.metadata()?.uid() == NOBODY || chown(home, Some(NOBODY), Some(NOBODY)).is_ok());
    let ruleset = restrictions::landlock_ruleset(&[home.to_owned()], Some(&[])).ok();
    let restrict = move || {
        if has_other_users {
            become_nobody()?;
        } else if is_root {
            // In a user namespace that maps no ids, everybody is shown as `nobody`.
            unshare(CloneFlags::CLONE_NEWUSER)?;
        }
        set_no_new_privs()?;
        Ok(ruleset.as_ref().map_or(Ok(()), sys::enforce_landlock)?)
    };
    // SAFETY: `restrict` makes only system calls.
    unsafe { command.pre_exec(restrict) };
    Ok(())
}

/// Keeps the right to read, if we have it to give, since the program may be installed in root's home.
fn become_nobody() -> io::Result<()> {
    let reading = capabilities(None)?.permitted & CapabilitySet::DAC_READ_SEARCH;
    // Without this bit, `access` ignores the capabilities of an ordinary user.
    let _ = set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP);
    set_keepcaps(true)?;
    let _ = setgroups(&[]);
    setgid(Gid::from_raw(NOBODY))?;
    setuid(Uid::from_raw(NOBODY))?;
    set_capabilities(None, CapabilitySets { effective: reading, permitted: reading, inheritable: reading })?;
    if !reading.is_empty() {
        configure_capability_in_ambient_set(reading, true)?;
    }
    Ok(())
}
