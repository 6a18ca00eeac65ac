//! Data directories that an earlier build wrote, and that every later one must open.
//!
//! Each folder of `tests/fixtures` holds the settings (`ruvio.toml`), the commands that were run
//! (`commands.txt`), the files they left (`data`), and a transcript that must hold (`expected.txt`).

use std::fs;
use std::path::{Path, PathBuf};

use ruvio_tests::{Builder, Ruvio};
use tempfile::TempDir;

use super::files::Files;

fn fixtures() -> Vec<PathBuf> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap();
    folders.map(|folder| folder.unwrap().path()).collect()
}

fn builder_for(fixture: &Path) -> Builder {
    Ruvio::builder().toml(&fs::read_to_string(fixture.join("ruvio.toml")).unwrap())
}

/// Without blank lines and comments.
fn lines_of(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
}

#[test]
fn every_fixture_opens_with_the_expected_contents() {
    assert!(!fixtures().is_empty());
    for fixture in fixtures() {
        println!("{}", fixture.display());
        let copy = TempDir::new().unwrap();
        Files::read(&fixture.join("data")).write(copy.path());
        let expected = lines_of(&fixture.join("expected.txt")).join("\n");
        let mut server = builder_for(&fixture).flag("--data-dir", copy.path().display()).start();
        server.client().transcript(&expected);
        server.restart();
        server.client().transcript(&expected);
    }
}

#[test]
#[ignore = "writes into the source tree"]
fn record_the_fixtures_that_have_no_data_yet() {
    for fixture in fixtures().into_iter().filter(|fixture| !fixture.join("data").exists()) {
        let server = builder_for(&fixture).start();
        let mut client = server.client();
        for command in lines_of(&fixture.join("commands.txt")) {
            let reply = client.run(&command);
            assert!(!reply.is_error(), "{command}: {reply}");
        }
        // A clean stop would fold the log into a checkpoint.
        server.crash();
        Files::read(&server.data_dir()).write(&fixture.join("data"));
    }
}
