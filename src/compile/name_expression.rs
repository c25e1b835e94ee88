//! Turns a kernel's name into the expression that makes NVRTC compile it and report its symbol.

use std::ffi::{CStr, CString};

pub fn name_expression(kernel: &CStr) -> CString {
    let name = kernel.to_bytes().trim_ascii();
    let (name, parameters) = split_parameters(name.strip_prefix(b"void ").unwrap_or(name));
    // A cast is how C++ picks one overload.
    let cast = if parameters.is_empty() { Vec::new() } else { [b"(void(*)", parameters, b")"].concat() };
    CString::new([&cast, name.trim_ascii()].concat()).expect("its parts have no NUL")
}

/// Any other kernel is compiled without being asked for.
pub fn is_template_instance(kernel: &CStr) -> bool {
    split_parameters(kernel.to_bytes().trim_ascii()).0.contains(&b'<')
}

/// Splits off the parenthesized list that `name` ends with, if it has one.
fn split_parameters(name: &[u8]) -> (&[u8], &[u8]) {
    let mut depth = 0;
    let start = name.iter().rposition(|&byte| {
        depth += i64::from(byte == b')') - i64::from(byte == b'(');
        depth == 0
    });
    name.split_at(start.filter(|_| name.ends_with(b")")).unwrap_or(name.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_is_told_from_a_plain_kernel_and_its_overload_is_picked() {
        for (kernel, expression) in [
            (c"kernel_mha", None),
            (c"ops::fill(Pair<int>*)", None),
            (c"ops::scale<float, (int)4>", Some(c"ops::scale<float, (int)4>")),
            (c"void map<int>(int*, int (*)(int))", Some(c"(void(*)(int*, int (*)(int)))map<int>")),
        ] {
            assert_eq!(is_template_instance(kernel).then(|| name_expression(kernel)).as_deref(), expression);
        }
    }
}
