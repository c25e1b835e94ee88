//! Symbols as the names that their sources give them.

use devreg::image::{Names, source_name};

fn shown(symbol: &str) -> String {
    String::from_utf8(source_name(symbol.as_bytes())).unwrap()
}

/// Most of the symbols are nvcc's, for kernels that each try one form.
#[test]
fn each_form_of_symbol_is_shown_as_its_source_declared_it_and_is_found_by_that() {
    let cases = include_str!("demangled_names.txt").split("\n\n");
    for (symbol, name) in cases.map(|case| case.trim_end().split_once('\n').unwrap()) {
        assert_eq!(shown(symbol), name);
        let names = Names::new("kernel", &[symbol.as_bytes()]);
        assert_eq!(names.find(name.as_bytes()).unwrap(), Some(symbol.as_bytes()), "{name}");
    }
}

#[test]
fn parameters_of_an_unknown_form_are_left_out_and_a_name_with_one_stays_a_symbol() {
    assert_eq!(shown("_Z1kIiEvDTnw_T_EE"), "k<int>");
    for symbol in ["_Z1kIXnw_iEEEvv", "_Z1kIS5_Evv", "_Z1kIT_Evv", "_Z9short", "_ZTV4Base", "_Z"] {
        assert_eq!(shown(symbol), symbol);
    }
}

/// A demangler that tries one reading after another takes twice as long for each level of these.
#[test]
fn a_deep_symbol_that_is_cut_short_stays_a_symbol() {
    for level in ["S_I", "L1aI", "Z1fI", "XadL_Z1fI", "Dp"] {
        let symbol = format!("_Z1kI{}", level.repeat(60));
        assert_eq!(shown(&symbol), symbol);
    }
}

#[test]
fn a_short_symbol_that_stands_for_a_huge_name_stays_a_symbol() {
    let digit = |index| char::from_digit(index, 36).unwrap().to_ascii_uppercase();
    let doubled = |times: u32| {
        let pairs: String = (1..=times).map(|n| format!("S0_IS{0}_S{0}_E", digit(n))).collect();
        format!("_Z1kI1PIiiE{pairs}Evv")
    };
    assert_eq!(shown(&doubled(1)), "k<P<int, int>, P<P<int, int>, P<int, int> > >()");
    let constructors = format!("_ZN30000{}{}Ev", "x".repeat(30000), "C1".repeat(15000));
    for symbol in [doubled(35), constructors] {
        assert_eq!(shown(&symbol), symbol);
    }
}
