//! Writes the index of a job's repository from an earlier one, without looking at any file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::index::entry::{Flags, Stat, stat};

use crate::objects::{Entry, bytes_of};
use crate::repo::Repo;

/// From this many entries on, the checksum is left out, as git's `feature.manyFiles` does.
const MANY_FILES: usize = 10_000;

/// What a checkout did at one path.
#[derive(Debug)]
pub struct Written {
    pub path: PathBuf,
    /// `None` if the path was removed.
    pub entry: Option<Entry>,
    pub size: u64,
}

/// Writes to `new` the index `old` with these paths changed. `stamp` is their files' time.
pub fn update_index(
    repo: &Repo,
    old: Option<&Path>,
    written: &[Written],
    stamp: u64,
    new: &Path,
) -> Result<()> {
    if let (Some(old), []) = (old, written) {
        return std::fs::copy(old, new).map(drop).context("cannot copy an index");
    }
    let hash = repo.gix().object_hash();
    let mut index = match old {
        Some(old) => {
            let options =
                gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
            gix::index::File::at(old, hash, true, options)?.into()
        }
        None => gix::index::State::new(hash),
    };
    let positions =
        written.iter().filter_map(|file| index.entry_index_by_path(bytes_of(&file.path)).ok());
    let mut outdated: HashSet<usize> = HashSet::new();
    outdated.extend(positions);
    for position in outdated {
        index.entries_mut()[position].flags.insert(Flags::REMOVE);
    }
    for file in written {
        let Some(entry) = file.entry else { continue };
        #[expect(clippy::cast_possible_truncation, reason = "the index keeps the low 32 bits")]
        let (secs, size) = (stamp as u32, file.size as u32);
        let stat = Stat { mtime: stat::Time { secs, nsecs: 0 }, size, ..Stat::default() };
        let mode = gix::objs::tree::EntryMode::from(entry.mode()).into();
        index.dangerously_push_entry(stat, entry.id, Flags::empty(), mode, bytes_of(&file.path));
    }
    index.sort_entries();
    let skip_hash = index.entries().len() >= MANY_FILES;
    let options = gix::index::write::Options { skip_hash, ..Default::default() };
    let mut out = BufWriter::with_capacity(1 << 18, File::create(new)?);
    gix::index::File::from_state(index, new).write_to(&mut out, options)?;
    Ok(out.flush()?)
}
