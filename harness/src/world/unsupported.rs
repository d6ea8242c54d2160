//! Stands in for the `linux` module on systems where a server cannot be confined.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::target::SandboxLevel;

use super::layout::Layout;
use super::{Launch, Process};
use crate::transport::Dialer;

pub enum Confinement {}

impl Confinement {
    pub fn new(_: SandboxLevel, _: &Launch, _: &Layout, _: &Path) -> Result<(Self, TcpListener)> {
        bail!("it needs Linux on x86-64 or AArch64")
    }

    pub fn seen_as(&self, _: &Path) -> PathBuf {
        match *self {}
    }

    pub fn reach(&self, _: &Path) -> PathBuf {
        match *self {}
    }

    pub fn temporary_directory(&self) -> PathBuf {
        match *self {}
    }

    pub fn provision(&mut self) -> Result<()> {
        match *self {}
    }

    pub fn spawn(&self) -> std::io::Result<Process> {
        match *self {}
    }

    pub fn reset(&mut self) -> Result<bool> {
        match *self {}
    }

    pub fn take_effects(&self) -> Vec<Effect> {
        match *self {}
    }

    pub fn dialer(&self) -> Dialer {
        match *self {}
    }

    pub fn warnings(&self) -> Vec<String> {
        match *self {}
    }
}
