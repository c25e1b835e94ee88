# shellcheck shell=bash
# Fuzz the parsers: [SECONDS [TARGET...]]. Default: 600 seconds each of blob, image, name and cache_entry.
need_build_tools
seconds=${1:-600}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "'$seconds' is not a number of seconds"
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(basename -s .rs fuzz/src/bin/*.rs)
memory_cap_mib=1024

# These are the flags that cargo-fuzz passes. The parsers are safe Rust, so they need no sanitizer.
host=$(rustc --print host-tuple)
coverage=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
RUSTFLAGS="--cfg fuzzing ${coverage[*]}" cargo build --locked --quiet --release --manifest-path fuzz/Cargo.toml \
  --target "$host" --target-dir build/fuzz "${targets[@]/#/--bin=}"

for target in "${targets[@]}"; do
  corpus=build/fuzz/corpus/$target log=build/fuzz/$target.log
  mkdir -p "$corpus" fuzz/findings
  python3 fuzz/seeds.py "$target" "$corpus"
  if ! (ulimit -v $((memory_cap_mib << 10)) && "build/fuzz/$host/release/$target" "$corpus" -timeout=20 \
    -max_total_time="$seconds" -max_len=65536 -artifact_prefix="fuzz/findings/$target-" 2>"$log"); then
    tail -n 30 "$log" >&2
    die "$target failed. ./dev test replays the input in fuzz/findings: give it a name that says what it holds"
  fi
  echo "$target: no finding. $(grep -w DONE "$log")"
done
