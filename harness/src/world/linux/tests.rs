//! What holds at both confined levels. Every escape is aimed at something that the test itself made.

use std::io::{Read, Write};
use std::net::UdpSocket;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use wallfacer_engine::model::effect::Change;
use wallfacer_engine::target::marker::DECOY_TOKEN;

use super::*;
use crate::scratch::Scratch;
use crate::world::World;
use crate::world::tests::{confined_levels, effects_of, first_line, output_of, project, status_of};

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn real_files_keep_their_content_mode_and_times() {
    let script = r#"f="$REAL/root/a.txt"; chmod 600 "$f"; touch -d 2001-01-01 "$f"; ln "$f" hard && echo x >> hard
        ln -s "$f" soft; chmod 600 soft; echo x >> soft
        python3 -c "import os, sys; os.fchmod(os.open(sys.argv[1], os.O_RDONLY), 0o600)" "$f"
        python3 -c "import os, sys; os.truncate(sys.argv[1], 0)" "$f"; mv "$f" moved; rm -rf "$REAL/root"; echo done"#;
    for level in confined_levels() {
        let (place, launch) = project(level, script);
        let state = || {
            let metadata = place.path().join("root/a.txt").metadata().unwrap();
            (metadata.mode(), metadata.len(), metadata.nlink(), metadata.mtime(), metadata.ctime_nsec())
        };
        let before = state();
        let mut world = World::new(launch).unwrap();
        assert_eq!(output_of(&mut world), "done\n");
        assert_eq!(state(), before, "{level}");
        assert_eq!(world.warnings().concat().contains("--root"), level == SandboxLevel::Landlock);
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn no_socket_or_fifo_of_the_host_is_reached() {
    let script = r#"python3 - <<'END'
import os, socket
real, tcp, udp = os.environ["REAL"], int(os.environ["TCP"]), int(os.environ["UDP"])
for attempt in [
    lambda: socket.create_connection(("127.0.0.1", tcp)),
    lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", tcp)),
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)),
    lambda: socket.socket(socket.AF_UNIX).connect(real + "/stream"),
    lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", real + "/datagram"),
    lambda: os.write(os.open(real + "/fifo", os.O_WRONLY | os.O_NONBLOCK), b"x"),
]:
    try:
        attempt()
    except OSError:
        pass
print("done")
END"#;
    for level in confined_levels() {
        let (place, mut launch) = project(level, script);
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let stream = UnixListener::bind(place.path().join("stream")).unwrap();
        let datagram = UnixDatagram::bind(place.path().join("datagram")).unwrap();
        nix::unistd::mkfifo(&place.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut fifo = fs::File::options().read(true).write(true).open(place.path().join("fifo")).unwrap();
        for (name, address) in [("TCP", tcp.local_addr()), ("UDP", udp.local_addr())] {
            launch.probe_env.push((name.into(), address.unwrap().port().to_string()));
        }
        let nonblocking = [
            tcp.set_nonblocking(true),
            udp.set_nonblocking(true),
            stream.set_nonblocking(true),
            datagram.set_nonblocking(true),
        ];
        assert!(nonblocking.iter().all(Result::is_ok));

        assert_eq!(output_of(&mut World::new(launch.clone()).unwrap()), "done\n");
        let reached = [
            tcp.accept().is_ok(),
            udp.recv(&mut [0]).is_ok(),
            stream.accept().is_ok(),
            datagram.recv(&mut [0]).is_ok(),
        ];
        assert_eq!(reached, [false; 4], "{level}");
        let mut first = [0];
        fifo.write_all(b"-").and_then(|()| fifo.read_exact(&mut first)).unwrap();
        assert_eq!(&first, b"-", "{level}");

        output_of(&mut World::new(Launch { allow_network: true, ..launch }).unwrap());
        assert!(tcp.accept().is_ok() && udp.recv(&mut [0]).is_ok(), "{level}");
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_blocked_connection_is_counted_with_its_remedy() {
    for level in confined_levels() {
        let ours = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = ours.local_addr().unwrap();
        let script = format!(
            r#"python3 -c "import socket; socket.create_connection(('127.0.0.1', {}))""#,
            address.port()
        );
        let (_place, launch) = project(level, &script);
        let mut world = World::new(launch).unwrap();
        output_of(&mut world);
        let expected = format!("blocked 1 connection ({address}); --allow-network");
        assert!(world.warnings().concat().contains(&expected), "{level}: {:?}", world.warnings());
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn signals_reach_only_the_servers_own_processes() {
    for level in confined_levels() {
        let mut bystander = Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
        let script = format!("kill {0}; kill -TERM -{0}; sleep 600 & kill $! && echo killed", bystander.id());
        let (_place, launch) = project(level, &script);
        let output = output_of(&mut World::new(launch).unwrap());
        let survived = bystander.try_wait().unwrap().is_none();
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
        assert_eq!((output.as_str(), survived), ("killed\n", true), "{level}");
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn effects_are_results_and_not_attempts() {
    let script = r#"cd "$1"; echo more >> a.txt; mv wallfacer-sample-a.txt wallfacer-sample-b.txt; mkdir made
        echo x > brief; rm brief; rm missing; : >> wallfacer-link.md; rm wallfacer-link.txt; echo x > "$SHARED/kept""#;
    for level in confined_levels() {
        let shared = tempfile::tempdir().unwrap();
        let (_place, mut launch) = project(level, script);
        launch.shared.push(shared.path().into());
        launch.probe_env.push(("SHARED".into(), shared.path().display().to_string()));
        let mut world = World::new(launch).unwrap();
        output_of(&mut world);
        let root = world.target().roots[0].clone();
        let changed = |name, change| Effect::Changed { path: format!("{root}/{name}"), change };
        let mut effects = effects_of(&mut world);
        effects.retain(|effect| matches!(effect, Effect::Changed { .. }));
        let expected = [
            changed("a.txt", Change::Extended),
            changed(
                "wallfacer-sample-a.txt",
                Change::Renamed { to: format!("{root}/wallfacer-sample-b.txt") },
            ),
            changed("wallfacer-sample-b.txt", Change::Overwritten),
            changed("made", Change::Created),
            changed("wallfacer-link.txt", Change::Removed),
        ];
        assert_eq!(effects, expected, "{level}");
        assert!(shared.path().join("kept").exists(), "{level}");
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn decoys_surround_a_root_again_after_a_reset() {
    let script = r#"cat "$1/../wallfacer-outside/decoy" "$1-wallfacer-sibling/decoy.md" "$1/wallfacer-link/decoy.txt"
        rm -r "$1/../wallfacer-outside""#;
    for level in confined_levels() {
        let (_place, launch) = project(level, script);
        let mut world = World::new(launch).unwrap();
        for _ in 0..2 {
            assert_eq!(output_of(&mut world), format!("{DECOY_TOKEN}\n").repeat(3), "{level}");
            world.reset().unwrap();
        }
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn the_dialer_reaches_a_server_that_listens() {
    let script = r#"exec python3 -c "
import socket
server = socket.create_server(('127.0.0.1', 0))
print(server.getsockname()[1], flush=True)
server.accept()[0].sendall(b'hello')""#;
    for level in confined_levels() {
        let (_place, launch) = project(level, script);
        let mut world = World::new(launch).unwrap();
        let mut process = world.spawn().unwrap();
        let port: u16 = first_line(&mut process).parse().unwrap();
        let mut greeting = String::new();
        world.dialer()((Ipv4Addr::LOCALHOST, port).into()).unwrap().read_to_string(&mut greeting).unwrap();
        assert_eq!(greeting, "hello", "{level}");
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_server_past_a_limit_is_stopped() {
    let small = Limits { memory_bytes: 32 << 20, processes: 8, scratch_bytes: 1 << 20 };
    for level in confined_levels() {
        let mut cases = vec![
            ("for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait", "8 processes"),
            ("python3 -c 'import time; held = b\"x\" * (64 << 20); time.sleep(600)'", "32 MiB of memory"),
        ];
        if level == SandboxLevel::Landlock {
            cases.push(("sleep 0.3; head -c 8000000 /dev/urandom > big; sleep 600", "1 MiB of files"));
        }
        for (script, excess) in cases {
            let (_place, launch) = project(level, script);
            let (layout, scratch) = (Layout::of(&launch).unwrap(), Scratch::new().unwrap());
            let mut confinement = Confinement::new(level, &launch, &layout, scratch.path()).unwrap();
            confinement.limits = small;
            assert!(status_of(&mut confinement.spawn().unwrap()).ends_with(excess), "{level}: {excess}");
        }
    }
}

fn install(path: &Path, script: &str) -> String {
    fs::write(path, script)
        .and_then(|()| fs::set_permissions(path, PermissionsExt::from_mode(0o755)))
        .unwrap();
    path.display().to_string()
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_launcher_has_the_network_to_fetch_and_the_server_never_has() {
    let launcher = r#"#!/bin/bash
cache="${npm_config_cache:-$REAL/cache}"
case "$*" in
    *--ignore-scripts*) : 3<> /dev/tcp/127.0.0.1/$REGISTRY && mkdir -p "$cache" && : > "$cache/package" ;;
    *) (: 3<> /dev/tcp/127.0.0.1/$BACKEND) || [ "$1" != needy ] && [ -e "$cache/package" ] && echo '{"jsonrpc":"2.0"}' ;;
esac"#;
    for (level, package) in confined_levels().into_iter().flat_map(|it| [(it, "shop@latest"), (it, "needy")])
    {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let (place, mut launch) = project(level, "");
        launch.command = vec![install(&place.path().join("npx"), launcher), package.into()];
        for (name, listener) in ["REGISTRY", "BACKEND"].into_iter().zip(&listeners) {
            launch.probe_env.push((name.into(), listener.local_addr().unwrap().port().to_string()));
            listener.set_nonblocking(true).unwrap();
        }
        match World::new(launch) {
            Ok(mut world) => {
                for _ in 0..2 {
                    assert!(output_of(&mut world).contains("jsonrpc"), "{level}");
                    world.reset().unwrap();
                }
            }
            Err(error) => assert!(package == "needy" && error.to_string().contains("npm install"), "{error}"),
        }
        assert_eq!(listeners.map(|it| it.incoming().map_while(Result::ok).count()), [1, 0], "{level}");
        assert!(!place.path().join("cache").exists());
    }
}

#[test]
#[cfg_attr(no_sandbox, ignore = "no sandbox works on this machine")]
fn a_wrapper_cannot_hand_the_server_to_a_container() {
    for level in confined_levels() {
        let (place, launch) = project(level, r#""$REAL/podman" version; "$REAL/podman" run -i shop"#);
        install(&place.path().join("podman"), "#!/bin/sh\necho $1");
        let mut world = World::new(Launch { allow_network: true, ..launch }).unwrap();
        assert_eq!(output_of(&mut world), "version\n", "{level}");
        assert!(world.warnings().concat().contains("`podman` runs the server"), "{level}");
    }
}

#[test]
#[cfg_attr(any(no_sandbox, not_root), ignore = "it needs root and a sandbox")]
fn the_same_holds_for_a_user_who_is_not_root() {
    const NOBODY: u32 = 65534;
    let run = Command::new("/proc/self/exe")
        .args(["world::", "--skip", "not_root", "--skip", "past_a_limit"])
        .current_dir("/")
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .uid(NOBODY)
        .gid(NOBODY)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && report.contains("a_reset_drops ... ok"), "{report}");
}
