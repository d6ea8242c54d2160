//! What a server gives up just before its `exec`: capabilities, and at the `landlock` level the right to write.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use nix::sys::prctl::set_no_new_privs;
use nix::sys::resource::{Resource, setrlimit};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::mounts::DEVICES;
use super::sys;

/// The newest rights that we ask for. Older kernels give what they have, and the supervisor covers the rest.
const WANTED: ABI = ABI::V6;
/// Root's ordinary work on files, and low ports.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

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
pub fn apply(ruleset: Option<&OwnedFd>) -> io::Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let mut sets = capabilities(None)?;
    sets.effective &= KEPT_CAPABILITIES;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.inheritable = CapabilitySet::empty();
    set_capabilities(None, sets)?;
    // This also keeps `exec` from giving root its capabilities back.
    set_no_new_privs()?;
    Ok(ruleset.map_or(Ok(()), sys::enforce_landlock)?)
}
