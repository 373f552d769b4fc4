//! `logs`: what a ticket's jobs printed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::time::Duration;

use andon_core::problem::Problem;
use andon_core::text::printable;
use andon_store::Selection;
use anyhow::Result;

use super::Context;
use crate::Exit;

/// A longer line is printed in pieces.
const LONGEST_LINE: u64 = 1 << 20;

pub fn logs(context: &Context, name: Option<&str>, follow: bool, transcript: bool) -> Result<Exit> {
    let factory = context.factory()?;
    let home = &factory.home;
    let id = if let Some(name) = name {
        factory.find(name)?
    } else {
        let latest = home
            .store
            .tickets(&factory.name, Selection::Current(1))?
            .into_iter()
            .flatten()
            .next_back();
        latest.ok_or_else(|| Problem::usage("this repository has no tickets yet"))?.id
    };
    let path = if transcript { home.transcript_file(&id) } else { home.log_file(&id) };
    let (mut reader, mut out) = (None, std::io::BufWriter::new(std::io::stdout().lock()));
    loop {
        // Asked first, so that what the run wrote last is read before this ends.
        let goes_on = follow && home.is_running(&id);
        reader = reader.or_else(|| File::open(&path).ok().map(BufReader::new));
        if reader.as_mut().is_some_and(|reader| copy_lines(reader, &mut out).is_err()) {
            return Ok(Exit::Passed);
        }
        if !goes_on {
            let missing =
                || Problem::blocked(format!("ticket {id} has no such log, or it has been removed"));
            return Ok(reader.map(|_| Exit::Passed).ok_or_else(missing)?);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Copies what there is. Secrets are masked, colours dropped, and other control characters are spelled out.
fn copy_lines(reader: &mut impl BufRead, out: &mut impl Write) -> std::io::Result<()> {
    let mut line = Vec::new();
    while reader.take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&line)).to_string();
        out.write_all(printable(&andon_sensors::mask(&text)).as_bytes())?;
        line.clear();
    }
    out.flush()
}
