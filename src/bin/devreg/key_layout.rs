//! The layouts that TensorRT-LLM's `XQAKernelFullHashKey` has had. Each size belongs to two of them.

use clap::ValueEnum;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum KeyLayout {
    /// 36 bytes; from version 0.10 to July 2025
    K1,
    /// 36 bytes; July 2025, adds is_fp8_output
    K2,
    /// 40 bytes; from late July 2025, adds an optional position embedding type
    K3,
    /// 48 bytes; June 2026, adds an optional rotary dimension
    K4,
    /// 40 bytes; from mid-2026, has both without the options
    K5,
    /// 48 bytes; proposed but not merged, adds three fields for speculative decoding
    K6,
}

/// The fields in their order, with null for an empty `std::optional`. Padding is left out.
pub type Fields = Vec<(&'static str, Value)>;

const DATA_TYPES: [&str; 10] =
    ["BOOL", "FP16", "FP32", "INT4", "INT8", "INT32", "BF16", "E2M1", "E4M3", "E5M2"];
/// Data types from this number on were renumbered while `K1` was in use, so its keys show them as numbers.
const STABLE_DATA_TYPES: usize = 7;
const POSITION_TYPES: [&str; 10] = [
    "LEARNED_ABSOLUTE",
    "ROPE_GPTJ",
    "ROPE_GPT_NEOX",
    "LONG_ROPE",
    "ALIBI",
    "ALIBI_WITH_SCALE",
    "RELATIVE",
    "CHATGLM",
    "YARN",
    "ROPE_M",
];

fn named(names: &[&str], number: u32) -> Value {
    names.get(number as usize).map_or_else(|| number.to_string(), ToString::to_string).into()
}

impl KeyLayout {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no layout is hidden").get_name().to_owned()
    }

    fn size(self) -> usize {
        match self {
            Self::K1 | Self::K2 => 36,
            Self::K3 | Self::K5 => 40,
            Self::K4 | Self::K6 => 48,
        }
    }

    /// The error continues a sentence that starts with the entry, as in "has a 40-byte key".
    pub fn decode(self, key: &[u8]) -> Result<Fields, String> {
        let (name, size) = (self.name(), self.size());
        if key.len() != size {
            return Err(format!("has a {}-byte key, but layout {name} has {size} bytes", key.len()));
        }
        let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|index| key[at + index]));
        let flag = |at: usize| match key[at] {
            value @ (0 | 1) => Ok(value == 1),
            value => Err(format!("has {value} at byte {at} of its key, where layout {name} has a bool")),
        };
        let data_types = if self == Self::K1 { &DATA_TYPES[..STABLE_DATA_TYPES] } else { &DATA_TYPES };
        let mut fields: Fields = vec![
            ("data_type", named(data_types, word(0))),
            ("sm", word(4).into()),
            ("kv_data_type", named(data_types, word(8))),
            ("head_size", word(12).into()),
            ("beam_size", word(16).into()),
            ("num_q_heads_per_kv", word(20).into()),
            ("m_tilesize", word(24).into()),
            ("tokens_per_page", word(28).into()),
            ("paged_kv_cache", flag(32)?.into()),
            ("multi_query_tokens", flag(33)?.into()),
        ];
        if self != Self::K1 {
            fields.push(("is_fp8_output", flag(34)?.into()));
        }
        let position_type = || named(&POSITION_TYPES, key[35].into());
        if matches!(self, Self::K3 | Self::K4) {
            fields.push(("position_embedding_type", flag(36)?.then(position_type).into()));
        }
        if self == Self::K4 {
            fields.push(("rotary_embedding_dim", flag(44)?.then(|| word(40).cast_signed()).into()));
        }
        if matches!(self, Self::K5 | Self::K6) {
            fields.push(("position_embedding_type", position_type()));
            fields.push(("rotary_embedding_dim", word(36).cast_signed().into()));
        }
        if self == Self::K6 {
            fields.push(("q_seq_len", word(40).into()));
            fields.push(("is_spec_dec_tree", flag(44)?.into()));
            fields.push(("use_skip_softmax_attn", flag(45)?.into()));
        }
        Ok(fields)
    }
}
