//! What a server gives up just before its `exec`: capabilities, and at the `landlock` level the right to write.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::sys::resource::{Resource, setrlimit};

use super::mounts::DEVICES;

/// The newest rights that we ask for. Older kernels give what they have, and the supervisor covers the rest.
const WANTED: ABI = ABI::V6;
/// CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETGID, SETUID and NET_BIND_SERVICE: root's ordinary work on files.
const KEPT_CAPABILITIES: u32 = 1 << 0 | 1 << 1 | 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 10;

/// Allows writes beneath `writable` only, and connections to `ports` only if there are any.
pub fn landlock_ruleset(writable: &[PathBuf], ports: Option<&[u16]>) -> Result<OwnedFd> {
    let writes = AccessFs::from_write(WANTED);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V1))
        .context("this kernel has no Landlock")?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(writes)?;
    ruleset = match ports {
        Some(_) => ruleset.handle_access(AccessNet::ConnectTcp)?.scope(Scope::from_all(WANTED))?,
        None => ruleset.scope(Scope::Signal)?,
    };
    let mut rules = ruleset
        .create()?
        .add_rules(path_beneath_rules(writable, writes))?
        .add_rules(path_beneath_rules(DEVICES, writes))?;
    for port in ports.unwrap_or_default() {
        rules = rules.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }
    Option::from(rules).context("this kernel has no Landlock")
}

/// Async-signal-safe.
pub fn apply(ruleset: Option<&OwnedFd>) -> nix::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut header = [CAPABILITY_VERSION_3, 0];
    // Effective, permitted and inheritable: first the low words, then the high ones.
    let mut sets = [0u32; 6];
    // SAFETY: the arrays have the layout that this version of the calls expects.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_capget, &mut header, &mut sets))?;
        sets = [sets[0] & KEPT_CAPABILITIES, sets[1] & KEPT_CAPABILITIES, 0, 0, 0, 0];
        Errno::result(libc::syscall(libc::SYS_capset, &mut header, &sets))?;
        // This also keeps `exec` from giving root its capabilities back.
        Errno::result(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        if let Some(ruleset) = ruleset {
            Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
        }
    }
    Ok(())
}
