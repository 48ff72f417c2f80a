//! Files behind a web server on loopback: a small one here that can misbehave, and nginx.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use quadrel::terrain::TileId;

use super::super::http::{self, Patience};
use super::*;

static WORLD: LazyLock<Vec<u8>> =
    LazyLock::new(|| bytes_of(&formula(1100, 800, holed), &BuildOptions::default()));

fn open_address(address: &str) -> Result<TerrainFile> {
    let patience =
        Patience { silence: Duration::from_secs(20), attempts: 4, pause: Duration::from_millis(1) };
    TerrainFile::from_store(http::open(address, patience)?)
}

fn assert_whole(file: &TerrainFile) {
    verify_against(file, &formula(1100, 800, holed)).unwrap();
}

/// What to do with a request.
#[derive(Clone, Copy)]
enum Act {
    Serve,
    IgnoreRange,
    /// Close the connection after so many bytes of the answer.
    Drop(usize),
    DropIgnoringRange(usize),
    Status(u16),
    Header(&'static str),
    Shift,
    Silence,
}

struct Server {
    address: String,
    content: Arc<Mutex<Vec<u8>>>,
    requests: Arc<AtomicUsize>,
    connections: Arc<AtomicUsize>,
}

/// Serves the world, asking `act` about each request by its number.
fn serve(act: fn(usize) -> Act) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/world.qdl", listener.local_addr().unwrap());
    let content = Arc::new(Mutex::new(WORLD.clone()));
    let server = Server { address, content, requests: Arc::default(), connections: Arc::default() };
    let (content, requests, connections) =
        (server.content.clone(), server.requests.clone(), server.connections.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            connections.fetch_add(1, SeqCst);
            let (content, requests) = (content.clone(), requests.clone());
            std::thread::spawn(move || answer(&stream, &content, || act(requests.fetch_add(1, SeqCst))));
        }
    });
    server
}

fn answer(mut stream: &TcpStream, content: &Mutex<Vec<u8>>, act: impl Fn() -> Act) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(io::Result::ok);
    loop {
        let request = Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
        let range = request
            .iter()
            .find_map(|line| Some(line.to_lowercase().strip_prefix("range: bytes=")?.to_owned()))?;
        let (first, last) = range.split_once('-')?;
        let (act, content) = (act(), content.lock().unwrap().clone());
        let first = first.parse::<usize>().ok()? + usize::from(matches!(act, Act::Shift));
        let last = last.parse::<usize>().ok()?.min(content.len().saturating_sub(1));
        let part = format!("Content-Range: bytes {first}-{last}/{}\r\n", content.len());
        let (status, headers, body) = match act {
            Act::Silence => continue,
            Act::IgnoreRange | Act::DropIgnoringRange(_) => (200, String::new(), &content[..]),
            Act::Status(status) => (status, String::new(), &[][..]),
            _ if first >= content.len() => (416, String::new(), &[][..]),
            Act::Header(header) => (206, part + header + "\r\n", &content[first..=last]),
            _ => (206, part, &content[first..=last]),
        };
        let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        let whole = [head.as_bytes(), body].concat();
        if let Act::Drop(len) | Act::DropIgnoringRange(len) = act {
            stream.write_all(&whole[..len.min(whole.len())]).ok()?;
            return stream.shutdown(Shutdown::Both).ok();
        }
        stream.write_all(&whole).ok()?;
    }
}

#[test]
fn opening_takes_two_requests_and_a_tile_one() {
    let server = serve(|_| Act::Serve);
    let file = TerrainFile::open(&server.address).unwrap();
    assert_eq!(server.requests.load(SeqCst), 2);
    file.read_tile(TileId { column: 1, row: 0 }, &mut tile::blank()).unwrap();
    assert_eq!((server.requests.load(SeqCst), server.connections.load(SeqCst)), (3, 1));
    assert!(!file.was_downloaded() && is_terrain_file(&server.address));
    assert_whole(&file);
}

#[test]
fn dropped_connections_and_busy_servers_are_outlasted() {
    let acts: [fn(usize) -> Act; 2] = [
        |request| [Act::Drop(0), Act::Drop(20), Act::Status(503), Act::Serve][request % 4],
        // No connection lasts for a whole tile.
        |_| Act::Drop(20_000),
    ];
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for act in acts {
        pool.install(|| assert_whole(&open_address(&serve(act).address).unwrap()));
    }
}

#[test]
fn a_server_that_cuts_every_answer_short_is_enough() {
    assert_whole(&open_address(&serve(|_| Act::Drop(8000)).address).unwrap());
}

#[test]
fn a_server_that_ignores_ranges_sends_the_file_once() {
    let server =
        serve(|request| if request == 0 { Act::DropIgnoringRange(100_000) } else { Act::IgnoreRange });
    let file = open_address(&server.address).unwrap();
    assert_whole(&file);
    assert!(file.was_downloaded());
    assert_eq!(server.requests.load(SeqCst), 2);
    *server.content.lock().unwrap() = b"<html>Please log in</html>".to_vec();
    assert_refused(open_address(&server.address), "world.qdl: it is not a .qdl terrain file");
}

#[test]
fn a_file_that_changes_is_an_error() {
    let mut same_length = WORLD.clone();
    same_length[100..].fill(7);
    for other in [same_length, WORLD[..5000].to_vec(), [&WORLD[..], &[0]].concat()] {
        let server = serve(|_| Act::Serve);
        let file = open_address(&server.address).unwrap();
        *server.content.lock().unwrap() = other;
        assert_refused(samples(&file.heights()), "has changed since it was opened");
    }
}

#[test]
fn a_tile_that_failed_can_be_read_again() {
    let server = serve(|request| if (2..6).contains(&request) { Act::Drop(0) } else { Act::Serve });
    let file = open_address(&server.address).unwrap();
    assert_refused(samples(&file.heights()), "tried 4 times");
    assert_whole(&file);
}

#[test]
fn refusals_say_why_and_keep_secrets() {
    let server = serve(|_| Act::Status(404));
    let address = server.address.replace("://", "://ada:hunter2@") + "?token=hunter2";
    let message = open_address(&address).err().unwrap().to_string();
    assert_eq!(message, format!("{}: the server answers 404 Not Found", server.address));
    assert_eq!(server.requests.load(SeqCst), 1);

    assert_refused(
        open_address(&serve(|_| Act::Header("Content-Encoding: gzip")).address),
        "compresses the file",
    );
    assert_refused(open_address(&serve(|_| Act::Shift).address), "other bytes than were asked for");
    let server = serve(|_| Act::Serve);
    server.content.lock().unwrap().clear();
    assert_refused(open_address(&server.address), "the file is empty");
}

#[test]
fn a_silent_server_is_given_up() {
    let patience = Patience { silence: Duration::from_millis(50), attempts: 2, pause: Duration::ZERO };
    assert_refused(http::open(&serve(|_| Act::Silence).address, patience), "does not answer");
}

/// nginx as one process that serves the world at `/parts/` and, ignoring ranges, at `/whole/`.
struct Nginx {
    folder: tempfile::TempDir,
    port: u16,
    process: Child,
}

impl Nginx {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let root = folder.path().display();
        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {root};"));
        let configuration = format!(
            "daemon off; master_process off; pid {root}/pid; events {{}}
             http {{ access_log off; {} keepalive_requests 3; gzip on; gzip_types *;
               server {{ listen 127.0.0.1:{port};
                 location /parts/ {{ alias {root}/; }}
                 location /slow/ {{ alias {root}/; limit_rate 50k; }}
                 location /whole/ {{ alias {root}/; max_ranges 0; }}
                 location /moved {{ return 302 /parts/world.qdl; }} }} }}",
            scratch.join(" ")
        );
        fs::write(folder.path().join("nginx.conf"), configuration).unwrap();
        fs::write(folder.path().join("world.qdl"), &*WORLD).unwrap();
        Self { process: Self::spawn(folder.path(), port), folder, port }
    }

    fn spawn(folder: &std::path::Path, port: u16) -> Child {
        let mut command = Command::new("nginx");
        command.arg("-p").arg(folder).args(["-c", "nginx.conf", "-e", "errors.log"]);
        let mut process = command.spawn().expect("nginx is on the PATH");
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(process.try_wait().unwrap().is_none(), "nginx did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        process
    }

    fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    fn open(&self, path: &str) -> Result<TerrainFile> {
        TerrainFile::open(format!("http://127.0.0.1:{}/{path}", self.port))
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
#[ignore = "needs nginx"]
fn nginx_serves_parts_or_the_whole() {
    let nginx = Nginx::start();
    for (path, downloaded) in [("parts/world.qdl", false), ("moved", false), ("whole/world.qdl", true)] {
        let file = nginx.open(path).unwrap();
        assert_eq!(file.was_downloaded(), downloaded);
        assert_whole(&file);
    }
    assert_refused(nginx.open("parts/missing.qdl"), "404");
    let file = nginx.open("parts/world.qdl").unwrap();
    fs::write(
        nginx.folder.path().join("world.qdl"),
        bytes_of(&formula(900, 900, hills), &BuildOptions::default()),
    )
    .unwrap();
    assert_refused(samples(&file.heights()), "has changed since it was opened");
}

#[test]
#[ignore = "needs nginx"]
fn nginx_may_die_in_the_middle_of_an_answer() {
    let mut nginx = Nginx::start();
    let address = format!("http://127.0.0.1:{}/slow/world.qdl", nginx.port);
    let patience = Patience { attempts: 10, ..Patience::default() };
    let opening = std::thread::spawn(move || TerrainFile::from_store(http::open(&address, patience)?));
    // The end of the file takes over two seconds to come.
    std::thread::sleep(Duration::from_millis(700));
    nginx.stop();
    nginx.process = Nginx::spawn(nginx.folder.path(), nginx.port);
    assert_eq!(opening.join().unwrap().unwrap().statistics(), open(&WORLD).unwrap().statistics());
}
