//! Writes the index of a job's repository from an earlier one, without looking at any file.
//!
//! gix encodes the entries that are new. The rest are copied as bytes, which takes a quarter of
//! the time of decoding them and encoding them again.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix::hash::Kind;
use gix::index::entry::{Flags, Stat, stat};

use crate::objects::{Entry, bytes_of};
use crate::repo::Repo;

/// From this many entries on, the checksum is left out, as git's `feature.manyFiles` does.
const MANY_FILES: usize = 10_000;
/// The signature and the version. The number of entries follows.
const START: &[u8] = b"DIRC\0\0\0\x02";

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
        return fs::copy(old, new).map(drop).context("cannot copy an index");
    }
    let hash = repo.gix().object_hash();
    let (old, added) = (old.map(fs::read).transpose()?, encode(written, stamp, hash)?);
    let mut entries = old
        .as_deref()
        .map_or(Some(Vec::new()), |old| split(old, hash))
        .context("a layer's index is damaged")?;
    let outdated = written.iter().map(|file| &**bytes_of(&file.path));
    let outdated: Vec<usize> = outdated
        .filter_map(|path| entries.binary_search_by_key(&path, |entry| entry.0).ok())
        .collect();
    for position in outdated {
        entries[position].1 = &[];
    }
    entries.retain(|(_, bytes)| !bytes.is_empty());
    entries.extend(split(&added, hash).context("gix wrote an index of another version")?);
    entries.sort_by_key(|(path, _)| *path);

    let header = [START, &u32::try_from(entries.len())?.to_be_bytes()].concat();
    let mut hasher = (entries.len() < MANY_FILES).then(|| gix::hash::hasher(hash));
    let mut out = BufWriter::with_capacity(1 << 16, File::create(new)?);
    for bytes in [&*header].into_iter().chain(entries.iter().map(|(_, bytes)| *bytes)) {
        out.write_all(bytes)?;
        if let Some(hasher) = &mut hasher {
            hasher.update(bytes);
        }
    }
    out.write_all(hasher.map_or(Ok(hash.null()), gix::hash::Hasher::try_finalize)?.as_slice())?;
    Ok(out.flush()?)
}

/// An index with only the files that were written.
fn encode(written: &[Written], stamp: u64, hash: Kind) -> Result<Vec<u8>> {
    let mut index = gix::index::State::new(hash);
    for file in written {
        let Some(entry) = file.entry else { continue };
        #[expect(clippy::cast_possible_truncation, reason = "the index keeps the low 32 bits")]
        let (secs, size) = (stamp as u32, file.size as u32);
        let stat = Stat { mtime: stat::Time { secs, nsecs: 0 }, size, ..Stat::default() };
        let mode = gix::objs::tree::EntryMode::from(entry.mode()).into();
        index.dangerously_push_entry(stat, entry.id, Flags::empty(), mode, bytes_of(&file.path));
    }
    index.sort_entries();
    let mut bytes = Vec::new();
    index.write_to(&mut bytes, gix::index::write::Options::default())?;
    Ok(bytes)
}

/// Each entry's path and bytes. An entry is 40 bytes of stat data, an object id, two bytes that
/// end in the path's length, and the path, padded with at least one zero to a multiple of eight.
fn split(index: &[u8], hash: Kind) -> Option<Vec<(&[u8], &[u8])>> {
    let (count, mut rest) = index.strip_prefix(START)?.split_first_chunk()?;
    let path_at = 40 + hash.len_in_bytes() + 2;
    let mut entries = Vec::with_capacity(rest.len() / path_at);
    for _ in 0..u32::from_be_bytes(*count) {
        let length = usize::from(u16::from_be_bytes(*rest.get(..path_at)?.last_chunk()?) & 0xfff);
        let (entry, after) = rest.split_at_checked((path_at + length + 1).next_multiple_of(8))?;
        entries.push((&entry[path_at..path_at + length], entry));
        rest = after;
    }
    Some(entries)
}
