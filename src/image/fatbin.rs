//! Fatbins: a header, then cubins and PTX for several GPUs. NVIDIA does not document the layout; this is
//! what nvFatbin writes.

use super::{Elf, span};
use crate::error::{Result, ensure};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
pub(super) const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

const HEADER_SIZE: u64 = 16;
const MEMBER_HEADER_SIZE: u64 = 48;
const KIND_CUBIN: u64 = 2;
const COMPRESSED: u64 = 0x1000 | 0x2000 | 0x4000 | 0x8000;

pub struct Fatbin<'a> {
    /// The members that are uncompressed cubins. Only the driver can look inside the others.
    pub cubins: Vec<Elf<'a>>,
    /// The architecture of every member.
    pub archs: Vec<String>,
}

fn field(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl<'a> Fatbin<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = span(bytes, 0, HEADER_SIZE, "the header")?;
        let (version, header_size) = (field(header, 4, 2), field(header, 6, 2));
        ensure!(
            version == 1 && header_size == HEADER_SIZE,
            BadData,
            "version {version} with a {header_size}-byte header is unknown"
        );
        let body = span(bytes, HEADER_SIZE, field(header, 8, 8), "the body")?;
        ensure!(!body.is_empty(), BadData, "it holds no code");
        let whole = &bytes[..header.len() + body.len()];

        let (mut cubins, mut archs) = (Vec::new(), Vec::new());
        let mut offset = HEADER_SIZE;
        while offset < whole.len() as u64 {
            let name = format!("the member at byte {offset}");
            let header = span(whole, offset, MEMBER_HEADER_SIZE, &name)?;
            let (kind, header_size, flags) = (field(header, 0, 2), field(header, 4, 4), field(header, 40, 8));
            ensure!(
                header_size >= MEMBER_HEADER_SIZE,
                BadData,
                "malformed: {name} has a {header_size}-byte header"
            );
            let payload = span(whole, offset + header_size, field(header, 8, 8), &name)?;
            let readable = kind == KIND_CUBIN && flags & COMPRESSED == 0;
            let cubin =
                readable.then(|| Elf::parse(payload)).transpose().map_err(|error| error.about(&name))?;
            let family = if kind == KIND_CUBIN { "sm" } else { "compute" };
            archs.push(
                cubin
                    .as_ref()
                    .and_then(Elf::arch)
                    .unwrap_or_else(|| format!("{family}_{}", field(header, 28, 4))),
            );
            cubins.extend(cubin);
            offset += header_size + payload.len() as u64;
        }
        Ok(Self { cubins, archs })
    }
}
