//! The engine as a process: how it starts, what confines it, and how it ends.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use arrow_flight::Action;
use arrow_flight::flight_service_client::FlightServiceClient;

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flight-engine"));
    command.env_clear();
    command
}

struct Engine {
    child: Child,
    folder: PathBuf,
}

impl Engine {
    /// Standard input serves as the lifeline.
    fn start(name: &str, memory_limit: usize) -> Self {
        let folder = std::env::temp_dir().join(format!("flight-engine-{name}-{}", std::process::id()));
        fs::create_dir(&folder).unwrap();
        let mut child = command()
            .envs([("DELIVER_ENGINE_COOKIE", "flight-engine"), ("PLUGIN_PROTOCOL_VERSIONS", "2,1")])
            .env("PLUGIN_UNIX_SOCKET_DIR", &folder)
            .args(["--lifeline-fd", "0", "--memory-limit", &memory_limit.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut handshake = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut handshake).unwrap();
        assert_eq!(handshake, format!("1|1|unix|{}/engine.sock|grpc\n", folder.display()));
        Self { child, folder }
    }

    /// Reports whether the engine answered.
    async fn inspect(&self, sql: String) -> bool {
        let address = format!("unix://{}/engine.sock", self.folder.display());
        let channel = tonic::transport::Endpoint::from_shared(address).unwrap().connect().await.unwrap();
        // An InspectRequest is one string in field 1, as this well-known type is.
        let action = Action::new("inspect", prost::Message::encode_to_vec(&sql));
        FlightServiceClient::new(channel).do_action(action).await.is_ok()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn explains_itself_to_a_person_or_a_host_of_another_version() {
    let alone = command().output().unwrap();
    let newer = command()
        .envs([("DELIVER_ENGINE_COOKIE", "flight-engine"), ("PLUGIN_PROTOCOL_VERSIONS", "2")])
        .output()
        .unwrap();
    for (output, want) in [(alone, "deliver starts by itself"), (newer, "speaks protocol 1")] {
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(want));
    }
    assert!(command().arg("--version").output().unwrap().stdout.starts_with(b"flight-engine "));
}

#[tokio::test]
async fn survives_ctrl_c_and_ends_with_its_lifeline() {
    let mut engine = Engine::start("lifeline", 1 << 30);
    // SAFETY: the id is that of our own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(engine.child.id() as i32, libc::SIGINT) }, 0);
    assert!(engine.inspect("SELECT 1 FROM t".into()).await);
    drop(engine.child.stdin.take());
    assert_eq!(engine.child.wait().unwrap().code(), Some(0));
    assert!(!engine.folder.exists());
}

#[tokio::test]
async fn every_thread_is_confined() {
    let engine = Engine::start("confined", 1 << 30);
    assert!(engine.inspect("SELECT 1 FROM t".into()).await);
    let filters = |status: &str| -> u32 {
        status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:\t")).unwrap().parse().unwrap()
    };
    let inherited = filters(&fs::read_to_string("/proc/self/status").unwrap());
    let threads = fs::read_dir(format!("/proc/{}/task", engine.child.id())).unwrap();
    let statuses: Vec<_> =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok()).collect();
    assert!(statuses.len() >= 3, "the main thread, the lifeline's and a worker");
    assert!(statuses.iter().all(|status| filters(status) == inherited + 1));

    let limits = fs::read_to_string(format!("/proc/{}/limits", engine.child.id())).unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(core.split_whitespace().collect::<Vec<_>>(), ["0", "0", "bytes"]);
}

#[tokio::test]
async fn exits_with_70_past_its_memory_limit() {
    let mut engine = Engine::start("memory", 4 << 20);
    assert!(engine.inspect("SELECT 1 FROM t".into()).await);
    assert!(!engine.inspect("x".repeat(8 << 20)).await);
    // Waiting would close the lifeline, were it not held here.
    let _lifeline = engine.child.stdin.take();
    assert_eq!(engine.child.wait().unwrap().code(), Some(70));
}
