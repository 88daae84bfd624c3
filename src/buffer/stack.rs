//! One transaction's surviving statements, in order: older bytes on disk, the newest in memory.
//!
//! There is no index, so memory does not grow with the number of rows. Each record ends in its own
//! length, which lets an undo row walk down from the top.

use bytemuck::{Pod, Zeroable};

use super::spill::{BLOCK_BYTES, Block, Spill};
use crate::error::Result;
use crate::model::{Op, Origin};
use crate::redo::Link;

/// Undo is last in, first out, but for the rows of one array insert, which share a redo record.
const MAX_UNDO_DEPTH: usize = 1024;

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// Its `row_id` is the best known for the statement up to this piece.
    pub origin: Origin,
    pub table: u32,
    length: u32,
    pub code: u16,
    op: u16,
    link: u16,
    is_undone: u16,
}

const HEADER_BYTES: usize = size_of::<Header>();
const TRAILER_BYTES: usize = size_of::<u32>();

impl Header {
    pub fn new(origin: Origin, table: u32, code: u16, op: Op, link: Link) -> Self {
        Self { origin, table, length: 0, code, op: op as u16, link: link as u16, is_undone: 0 }
    }

    /// Whether this piece belongs to the same change as the one before.
    pub fn continues(&self) -> bool {
        self.is_linked(Link::Continues) || self.is_linked(Link::Joins)
    }

    /// Whether an undo row that cancels this piece leaves the one before.
    fn begins_statement(&self) -> bool {
        !self.is_linked(Link::Continues)
    }

    pub fn is_linked(&self, link: Link) -> bool {
        self.link == link as u16
    }

    pub fn is(&self, op: Op) -> bool {
        self.op == op as u16
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        bytes.get(..HEADER_BYTES).map(bytemuck::pod_read_unaligned)
    }
}

#[derive(Default)]
pub struct Stack {
    spilled: Vec<Block>,
    tail: Vec<u8>,
    statements: u64,
}

impl Stack {
    pub fn is_empty(&self) -> bool {
        self.statements == 0
    }

    pub fn statements(&self) -> u64 {
        self.statements
    }

    pub fn memory_bytes(&self) -> usize {
        self.tail.len()
    }

    pub fn bytes(&self) -> u64 {
        (self.tail.len() + self.spilled.len() * BLOCK_BYTES) as u64
    }

    #[inline]
    pub fn push(&mut self, mut header: Header, text: [&[u8]; 2], spill: &mut Spill) -> Result<()> {
        header.length = (HEADER_BYTES + text[0].len() + text[1].len() + TRAILER_BYTES) as u32;
        self.tail.reserve((header.length as usize).max(4096usize.saturating_sub(self.tail.len())));
        for part in [bytemuck::bytes_of(&header), text[0], text[1], &header.length.to_ne_bytes()] {
            self.tail.extend_from_slice(part);
        }
        self.statements += u64::from(header.begins_statement());
        // One that has spilled will spill again, and is best written while it is in the cache.
        if !self.spilled.is_empty() && self.tail.len() >= 4 * BLOCK_BYTES {
            self.write_out(self.tail.len() / BLOCK_BYTES * BLOCK_BYTES, spill)?;
        }
        Ok(())
    }

    pub fn spill(&mut self, spill: &mut Spill) -> Result<()> {
        self.write_out(self.tail.len(), spill)?;
        self.tail = Vec::new();
        Ok(())
    }

    fn write_out(&mut self, bytes: usize, spill: &mut Spill) -> Result<()> {
        for chunk in self.tail[..bytes].chunks_mut(BLOCK_BYTES) {
            self.spilled.push(spill.write(chunk)?);
        }
        self.tail.drain(..bytes);
        Ok(())
    }

    /// Finds the newest statement whose last piece `matches`, and removes it if that `is_fit`.
    pub fn undo(
        &mut self,
        spill: &mut Spill,
        matches: impl Fn(&Header) -> bool,
        is_fit: impl Fn(&Header) -> bool,
    ) -> Result<bool> {
        let (mut depth, mut is_last_piece) = (0, true);
        for _ in 0..MAX_UNDO_DEPTH {
            let Some(header) = self.header_below(depth, spill)? else { break };
            if is_last_piece && header.is_undone == 0 && matches(&header) {
                return if is_fit(&header) { self.remove_statement(depth, spill).map(|()| true) } else { Ok(false) };
            }
            (depth, is_last_piece) = (depth + header.length as usize, header.begins_statement());
        }
        Ok(false)
    }

    /// A statement on top is cut off, with any undone ones below it. A deeper one is only marked.
    fn remove_statement(&mut self, mut depth: usize, spill: &mut Spill) -> Result<()> {
        self.statements -= 1;
        let mut is_inside = true;
        while let Some(header) =
            self.header_below(depth, spill)?.filter(|header| is_inside || depth == 0 && header.is_undone != 0)
        {
            let start = self.tail.len() - depth - header.length as usize;
            if depth == 0 {
                self.tail.truncate(start);
            } else {
                self.tail[start..][..HEADER_BYTES]
                    .copy_from_slice(bytemuck::bytes_of(&Header { is_undone: 1, ..header }));
                depth += header.length as usize;
            }
            is_inside &= !header.begins_statement();
        }
        Ok(())
    }

    /// The record that ends `depth` bytes below the top, brought into memory.
    fn header_below(&mut self, depth: usize, spill: &mut Spill) -> Result<Option<Header>> {
        loop {
            let below = &self.tail[..self.tail.len() - depth];
            let length = below.last_chunk().map(|trailer| u32::from_ne_bytes(*trailer) as usize);
            if let Some(start) = length.and_then(|length| below.len().checked_sub(length)) {
                return Ok(Header::read(&below[start..]));
            }
            let Some(block) = self.spilled.pop() else { return Ok(None) };
            let mut bytes = Vec::with_capacity(BLOCK_BYTES + self.tail.len());
            spill.read(&block, &mut bytes)?;
            spill.release(block);
            bytes.extend_from_slice(&self.tail);
            self.tail = bytes;
        }
    }

    /// Visits the pieces in order, until `visit` returns false.
    pub fn scan(
        &self,
        spill: &mut Spill,
        mut visit: impl FnMut(&Header, &[u8], &mut Spill) -> Result<bool>,
    ) -> Result<bool> {
        let mut visit_whole_records = |bytes: &[u8], spill: &mut Spill| {
            let mut rest = bytes;
            while let Some((header, (record, later))) =
                Header::read(rest).and_then(|header| Some((header, rest.split_at_checked(header.length as usize)?)))
            {
                if header.is_undone == 0 && !visit(&header, &record[HEADER_BYTES..record.len() - TRAILER_BYTES], spill)?
                {
                    return Ok(None);
                }
                rest = later;
            }
            Ok(Some(bytes.len() - rest.len()))
        };
        let mut window = Vec::new();
        for block in &self.spilled {
            spill.read(block, &mut window)?;
            let Some(visited) = visit_whole_records(&window, spill)? else { return Ok(false) };
            window.drain(..visited);
        }
        if window.is_empty() {
            return visit_whole_records(&self.tail, spill).map(|visited| visited.is_some());
        }
        window.extend_from_slice(&self.tail);
        visit_whole_records(&window, spill).map(|visited| visited.is_some())
    }

    pub fn release(self, spill: &mut Spill) {
        self.spilled.into_iter().for_each(|block| spill.release(block));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scn;

    /// Statements of several pieces are pushed, undone at any depth and spilled at any moment.
    #[test]
    fn the_stack_agrees_with_a_plain_list() {
        for seed in 0..5 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stack, mut spill) = (Stack::default(), Spill::new(std::env::temp_dir()));
            let mut model: Vec<(u64, Vec<Vec<u8>>)> = vec![];
            for id in 0..400 {
                match random.u8(..10) {
                    0 => stack.spill(&mut spill).unwrap(),
                    1..5 if !model.is_empty() => {
                        let (id, _) = model.remove(model.len() - 1 - random.usize(..model.len().min(3)));
                        assert!(stack.undo(&mut spill, |header| header.origin.scn.0 == id, |_| true).unwrap());
                    }
                    _ => {
                        let longest = if random.u8(..20) == 0 { 3 * BLOCK_BYTES } else { 300 };
                        let pieces: Vec<_> =
                            (0..random.u8(1..4)).map(|piece| vec![piece; random.usize(..longest)]).collect();
                        for (piece, text) in pieces.iter().enumerate() {
                            let link = if piece > 0 { Link::Continues } else { Link::Begins };
                            let header =
                                Header::new(Origin { scn: Scn(id), ..Origin::default() }, 0, 1, Op::Create, link);
                            stack.push(header, [b"", text], &mut spill).unwrap();
                        }
                        model.push((id, pieces));
                    }
                }
            }
            let mut found = vec![];
            let collect = |header: &Header, text: &[u8], _: &mut Spill| {
                found.push((header.origin.scn.0, text.to_vec()));
                Ok(true)
            };
            stack.scan(&mut spill, collect).unwrap();
            assert_eq!(stack.statements(), model.len() as u64);
            let expected: Vec<_> =
                model.into_iter().flat_map(|(id, pieces)| pieces.into_iter().map(move |text| (id, text))).collect();
            assert!(found == expected, "seed {seed}");
            stack.release(&mut spill);
            assert_eq!(spill.disk_bytes(), 0);
        }
    }
}
