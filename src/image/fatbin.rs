//! Fatbins: a header, then code for several GPUs. NVIDIA does not document the layout; this is what
//! `fatbinary` and nvFatbin write.

use std::borrow::Cow;

use super::arch::{Arch, ArchKind};
use super::compression::{Compression, Unpacker};
use super::member::Member;
use super::span::span;
use crate::error::{Result, buffer, ensure};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
pub(super) const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

const HEADER_SIZE: u64 = 16;
const SHORT_MEMBER_HEADER: u64 = 48;
/// A member's header that also has the packed and unpacked sizes.
const FULL_MEMBER_HEADER: u64 = 64;
/// NVIDIA's own libraries have a few dozen in a fatbin.
const MAX_MEMBERS: usize = 4096;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const KIND_LTO: u64 = 8;
/// Several members that were compressed together, by `fatbinary --concat`.
const KIND_GROUP: u64 = 0x100;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// Other kinds of compression, and the scrambling that LTO IR gets.
const DRIVER_ONLY: u64 = 0x1000 | 0x4000 | 0x1_0000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

fn field(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// A member's header, of at least [`SHORT_MEMBER_HEADER`] bytes.
struct MemberHeader<'a>(&'a [u8]);

impl MemberHeader<'_> {
    fn kind(&self) -> u64 {
        field(self.0, 0, 2)
    }

    /// Counts from the header, or within a group from the start of the group's payload.
    fn payload_offset(&self) -> u64 {
        field(self.0, 4, 4)
    }

    fn payload_size(&self) -> u64 {
        field(self.0, 8, 8)
    }

    fn flags(&self) -> u64 {
        field(self.0, 40, 8)
    }

    fn arch(&self) -> Arch {
        let kind = match self.kind() {
            KIND_CUBIN => ArchKind::Cubin,
            KIND_PTX => ArchKind::Ptx,
            KIND_LTO => ArchKind::Lto,
            _ => ArchKind::Unknown,
        };
        let suffixes = [(ARCH_SPECIFIC, 'a'), (FAMILY_SPECIFIC, 'f')];
        let suffix =
            suffixes.into_iter().find(|(flag, _)| self.flags() & flag != 0).map(|(_, suffix)| suffix);
        Arch { kind, number: field(self.0, 28, 4) as u32, suffix }
    }

    /// A group's header ends with a count, a size, and the headers of its members.
    fn parts(&self) -> Result<Vec<Self>> {
        let count = field(span(self.0, FULL_MEMBER_HEADER, 8, "its table")?, 0, 4);
        let mut offset = FULL_MEMBER_HEADER + 8;
        let next = |index| {
            span(self.0, offset, FULL_MEMBER_HEADER, format_args!("its part {index}"))?;
            let part = Self(&self.0[offset as usize..]);
            offset += part.size_in_group()?;
            Ok(part)
        };
        // One more than the limit is enough for `add` to refuse.
        (0..count).take(MAX_MEMBERS + 1).map(next).collect()
    }

    /// The header's own size, which no field gives within a group. The header ends with a name and options,
    /// each with its NUL.
    fn size_in_group(&self) -> Result<u64> {
        let end_of = |text: &[u8]| field(text, 0, 4) + field(text, 4, 4) + 1;
        let options_end = match field(self.0, 20, 4) {
            0 => 0,
            offset => end_of(span(self.0, offset, 8, "a header in its table")?),
        };
        Ok(FULL_MEMBER_HEADER.max(end_of(&self.0[32..])).max(options_end).next_multiple_of(8))
    }
}

/// The members, and the offset at which the fatbin ends. A member that is not `wanted` is checked only for its
/// extent, and is neither unpacked nor read as PTX.
pub(super) fn members<'a>(
    bytes: &'a [u8],
    wanted: &dyn Fn(Arch) -> bool,
) -> Result<(Vec<Member<'a>>, usize)> {
    let header = span(bytes, 0, HEADER_SIZE, "the header")?;
    let (version, header_size) = (field(header, 4, 2), field(header, 6, 2));
    ensure!(
        version == 1 && header_size == HEADER_SIZE,
        BadData,
        "version {version} with a {header_size}-byte header is unknown"
    );
    let body = span(bytes, HEADER_SIZE, field(header, 8, 8), "the body")?;
    let whole = &bytes[..header.len() + body.len()];

    let mut reader = Reader::default();
    let mut offset = HEADER_SIZE;
    while offset < whole.len() as u64 {
        let name = format!("the member at byte {offset}");
        let start = MemberHeader(span(whole, offset, SHORT_MEMBER_HEADER, &name)?);
        let header_size = start.payload_offset();
        ensure!(
            header_size >= SHORT_MEMBER_HEADER,
            BadData,
            "malformed: {name} has a {header_size}-byte header"
        );
        let payload = span(whole, offset + header_size, start.payload_size(), &name)?;
        let header = MemberHeader(span(whole, offset, header_size, &name)?);
        reader.read(&header, payload, wanted).map_err(|error| error.about(&name))?;
        offset += header_size + payload.len() as u64;
    }
    ensure!(!reader.members.is_empty(), BadData, "it holds no code");
    Ok((reader.members, whole.len()))
}

#[derive(Default)]
struct Reader<'a> {
    members: Vec<Member<'a>>,
    unpacker: Unpacker,
}

impl<'a> Reader<'a> {
    fn read(
        &mut self,
        header: &MemberHeader<'_>,
        payload: &'a [u8],
        wanted: &dyn Fn(Arch) -> bool,
    ) -> Result<()> {
        let is_known = matches!(header.kind(), KIND_CUBIN | KIND_PTX | KIND_GROUP);
        if !is_known || header.flags() & DRIVER_ONLY != 0 {
            return self.add(header, None);
        }
        let parts = (header.kind() == KIND_GROUP).then(|| header.parts()).transpose()?;
        let is_wanted =
            parts.as_deref().unwrap_or(std::slice::from_ref(header)).iter().any(|part| wanted(part.arch()));
        let contents = match header.flags() & (LZ4 | ZSTD) {
            // The driver follows a plain cubin's tables in place, so those are always checked.
            0 => (is_wanted || header.kind() != KIND_PTX).then_some(Cow::Borrowed(payload)),
            flag => {
                let sizes = span(header.0, 0, FULL_MEMBER_HEADER, "its header")?;
                let packed = span(payload, 0, field(sizes, 16, 4), "its compressed data")?;
                let compression = if flag == LZ4 { Compression::Lz4 } else { Compression::Zstd };
                let unpack = || self.unpacker.unpack(compression, packed, field(sizes, 56, 8));
                is_wanted.then(unpack).transpose()?.map(Cow::Owned)
            }
        };
        match (parts, contents) {
            (None, contents) => self.add(header, contents),
            (Some(parts), None) => parts.iter().try_for_each(|part| self.add(part, None)),
            (Some(parts), Some(contents)) => self.read_group(&parts, &contents),
        }
    }

    fn read_group(&mut self, parts: &[MemberHeader<'_>], contents: &[u8]) -> Result<()> {
        let mut used = 0;
        for (index, header) in parts.iter().enumerate() {
            let name = format!("its part {index}");
            // Parts that overlap could multiply the unpacked size.
            ensure!(header.payload_offset() >= used, BadData, "malformed: {name} overlaps the one before");
            let part = span(contents, header.payload_offset(), header.payload_size(), &name)?;
            let mut copy = buffer(part.len())?;
            copy.extend_from_slice(part);
            let is_plain = header.flags() & (LZ4 | ZSTD | DRIVER_ONLY) == 0;
            self.add(header, is_plain.then_some(Cow::Owned(copy))).map_err(|error| error.about(&name))?;
            used = header.payload_offset() + header.payload_size();
        }
        Ok(())
    }

    fn add(&mut self, header: &MemberHeader<'_>, contents: Option<Cow<'a, [u8]>>) -> Result<()> {
        ensure!(self.members.len() < MAX_MEMBERS, BadData, "it is past the limit of {MAX_MEMBERS} members");
        let mut member = match (header.kind(), contents) {
            (KIND_CUBIN, Some(bytes)) => Member::cubin(bytes)?.0,
            (KIND_PTX, Some(text)) => Member::ptx(text)?,
            _ => Member::OPAQUE,
        };
        // Only the header tells `sm_100f` from `sm_100`, but not every writer puts the suffix there.
        let arch = header.arch();
        member.arch = Some(Arch { suffix: arch.suffix.or(member.arch.and_then(|own| own.suffix)), ..arch });
        self.members.push(member);
        Ok(())
    }
}
