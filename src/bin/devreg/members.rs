//! What `devreg inspect` shows of a bare image: the kernels and globals of each of its members.

use std::io::Write;

use devreg::error::Quoted;
use devreg::image::{Image, Member, source_name};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal::{self, count};

/// A kernel with its static shared memory, or a global with its size.
type Symbol<'a> = (&'a [u8], Option<u64>);

fn kernels<'a>(member: &'a Member<'_>) -> Vec<Symbol<'a>> {
    let sizes = member.static_shared_memory();
    let size_of = |kernel| sizes.as_ref().map(|sizes| sizes.get(kernel).copied().unwrap_or(0));
    sorted(member.kernels().into_iter().map(|kernel| (kernel, size_of(kernel))))
}

fn globals<'a>(member: &'a Member<'_>) -> Vec<Symbol<'a>> {
    sorted(member.globals().into_iter().map(|global| (global.symbol, global.size)))
}

fn sorted<'a>(symbols: impl Iterator<Item = Symbol<'a>>) -> Vec<Symbol<'a>> {
    let mut symbols: Vec<_> = symbols.collect();
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}

pub fn to_json(image: &Image<'_>) -> Value {
    let describe = |member: &Member<'_>| {
        let list = |symbols: Vec<Symbol<'_>>, size_field: &str| {
            let symbols = symbols.into_iter().map(|(symbol, size)| {
                json!({
                    "symbol": String::from_utf8_lossy(symbol),
                    "name": String::from_utf8_lossy(&source_name(symbol)),
                    size_field: size,
                })
            });
            member.is_readable().then(|| Value::from_iter(symbols))
        };
        json!({
            "arch": member.arch.map(|arch| arch.to_string()),
            "ptx_version": member.ptx_version(),
            "kernels": list(kernels(member), "static_smem_size"),
            "globals": list(globals(member), "size"),
        })
    };
    image.members().iter().map(describe).collect()
}

pub fn print_table(image: &Image<'_>, size: usize, out: &mut impl Write) -> Result {
    let mut table = vec![["ARCH", "KIND", "SIZE", "STATIC SMEM", "NAME"].map(String::from).to_vec()];
    for member in image.members() {
        let arch = member.arch.map_or("-".into(), |arch| arch.to_string());
        let mut row = |kind: &str, size: Option<u64>, smem: Option<u64>, name: String| {
            let cell = |size: Option<u64>| size.map_or("-".into(), |size| size.to_string());
            table.push(vec![arch.clone(), kind.into(), cell(size), cell(smem), name]);
        };
        let (kernels, globals) = (kernels(member), globals(member));
        if kernels.is_empty() && globals.is_empty() {
            let why =
                if member.is_readable() { "(no kernel or global)" } else { "(only the driver can read it)" };
            row("-", None, None, why.into());
        }
        kernels.into_iter().for_each(|(symbol, smem)| row("kernel", None, smem, name(symbol)));
        globals.into_iter().for_each(|(symbol, size)| row("global", size, None, name(symbol)));
    }
    terminal::table(&table, out)?;
    let members = count(image.members().len(), "member", "members");
    Ok(writeln!(out, "{} of {size} bytes, with {members}", image.format())?)
}

/// The last column may hold spaces, so that a name can be copied from it as it is.
fn name(symbol: &[u8]) -> String {
    let name = source_name(symbol);
    let is_plain = name.iter().all(|&byte| byte == b' ' || byte.is_ascii_graphic());
    if is_plain { String::from_utf8_lossy(&name).into() } else { Quoted(&name).to_string() }
}
