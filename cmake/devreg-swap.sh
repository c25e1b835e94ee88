#!/usr/bin/env bash
# Swaps devreg's headers into a host's source tree, takes them out again, and checks what was built.
# SPDX-License-Identifier: Apache-2.0
set -euo pipefail

usage() {
  cat <<'END'
usage: devreg-swap apply [--keep-mcast] TREE      swap devreg into a TensorRT-LLM, GE or oneDNN checkout
       devreg-swap undo TREE                      put the original files back
       devreg-swap check [--keep-mcast] FILE...   check that binaries or objects use devreg, and no original

--keep-mcast leaves TensorRT-LLM's own mcastDevMemUtils.cpp in place.
END
}

die() {
  echo "devreg-swap: $*" >&2
  exit 1
}

include_dir='../include' # relative to this script; installing rewrites it
compat=$(dirname "$(readlink -f "$0")")/$include_dir/devreg/compat
jit=cpp/tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT
mcast=cpp/tensorrt_llm/common/mcastDevMemUtils

# Sets `host`, and `markers`: for each file to swap, text that every known version of it contains.
recognise() {
  if [[ -e $tree/$jit/cubinObjRegistry.h ]]; then
    host=trtllm
    markers=(["$jit/cubinObjRegistry.h"]='class CubinObjRegistryTemplate'
      ["$jit/cubinObj.h"]='class CubinObj' ["$jit/cubinObj.cpp"]='CubinObj::launch')
    if [[ -e $tree/$mcast.cpp ]] && ! $keep_mcast; then
      ! grep -qs shared_ptr "$tree/$mcast.h" ||
        die "$mcast.h passes owners as shared_ptr, which devreg's C++ names do not." \
          "Build devreg with -DDEVREG_MANGLED_ALIASES=OFF, and pass --keep-mcast."
      markers["$mcast.cpp"]=findMcastDevMemBuffer
    fi
  elif [[ -e $tree/runtime/om2/om2_var_manager.h ]]; then
    host=ge
    markers=([runtime/om2/om2_var_manager.h]='class Om2VarManagerPool'
      [runtime/om2/om2_var_manager.cc]='Om2VarManager::GetOrCreateVarAddr')
  elif [[ -e $tree/src/common/memory_map_manager.hpp ]]; then
    host=dnnl
    markers=([src/common/memory_map_manager.hpp]='struct memory_map_manager_t')
  elif [[ -e $tree/runtime/om2/om2_rt_var_manager.h ]]; then
    die "this GE has Om2RTVarManager in place of Om2VarManager, and devreg has no header for that"
  else
    die "$tree is not the top folder of a tree that devreg knows: it has no $jit/cubinObjRegistry.h" \
      "(TensorRT-LLM), runtime/om2/om2_var_manager.h (GE) or src/common/memory_map_manager.hpp (oneDNN)"
  fi
}

# A source file is emptied and not removed, because a host's build may list it by name.
replacement() {
  case $1 in
    *.cpp | *.cc) echo "// libdevreg provides what was here. 'devreg-swap undo' restores it." ;;
    *) cat "$compat/$host/${1##*/}" ;;
  esac
}

# put VERSION FILE: replaces FILE in one step. It gets a new date, so that the host's build notices.
put() {
  cp -f --preserve=mode "$saved/$2.$1" "$saved/next"
  mv -f "$saved/next" "$tree/$2"
}

apply() {
  local host file
  local -A markers
  [[ ! -e $saved ]] || die "$tree is swapped already; run 'devreg-swap undo' first"
  recognise
  [[ -d $compat/$host ]] || die "devreg's headers are missing from $compat/$host"
  for file in "${!markers[@]}"; do
    [[ -f $tree/$file && ! -L $tree/$file ]] || die "$tree/$file is missing or is not a plain file"
    [[ -w $tree/${file%/*} ]] || die "cannot write to $tree/${file%/*}"
    ! grep -q '<devreg/' "$tree/$file" || die "$tree/$file is devreg's already; restore the original first"
    grep -qF "${markers[$file]}" "$tree/$file" ||
      die "$tree/$file is not a version that devreg knows: it lacks '${markers[$file]}'"
  done

  # No file changes until every original is saved. The suffixes keep the copies out of a build's globs.
  staging=$(mktemp -d "$saved.XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  chmod --reference="$tree" "$staging"
  echo '*' >"$staging/.gitignore"
  for file in "${!markers[@]}"; do
    mkdir -p "$staging/${file%/*}"
    cp --preserve=mode "$tree/$file" "$staging/$file.original"
    replacement "$file" >"$staging/$file.swapped"
    chmod --reference="$tree/$file" "$staging/$file.swapped"
    echo "$file" >>"$staging/files"
  done
  mv -T "$staging" "$saved"
  for file in "${!markers[@]}"; do
    put swapped "$file"
    echo "swapped $file"
  done
  echo "Now link devreg::devreg, rebuild, and run 'devreg-swap check' on the result."
}

undo() {
  local file files
  [[ -f $saved/files ]] || die "$tree is not swapped: it has no ${saved##*/}/files"
  mapfile -t files <"$saved/files"
  for file in "${files[@]}"; do
    [[ -f $saved/$file.original ]] || die "the saved original $saved/$file.original is missing"
    [[ ! -e $tree/$file ]] || cmp -s "$tree/$file" "$saved/$file.swapped" ||
      cmp -s "$tree/$file" "$saved/$file.original" ||
      die "$tree/$file has changed since the swap; move it away, then undo again"
  done
  for file in "${files[@]}"; do
    put original "$file"
    echo "restored $file"
  done
  rm -rf "$saved"
}

# Patterns over `nm --demangle`. GE's swapped classes are in gert::devreg_compat, and the swapped CubinObj
# is all inline, so it is never a strong (T) or an undefined (U) symbol.
mcast_function='tensorrt_llm::(\w+::)?common::(register|unregister|find)McastDevMemBuffer\('
declare -A original_symbols=(
  [om2_var_manager]='gert::Om2VarManager(Pool)?\b'
  [cubinObj]=' [TU] tensorrt_llm::(\w+::)?kernels::jit::CubinObj::'
  [mcastDevMemUtils]=" [Tt] $mcast_function"
  [memory_map_manager]='dnnl::impl::memory_map_manager_t<.*>::entry_t'
)
devreg_calls=' U (CubinObj(Registry)?|Om2VarManager(Pool)?|memory_map_manager)_'

check() {
  local file layout symbols original found faults=0 users=0
  hash nm readelf || die "install binutils"
  ! $keep_mcast || unset 'original_symbols[mcastDevMemUtils]'
  for file; do
    layout=$(readelf --sections --dynamic -- "$file") || die "cannot read the symbols of $file"
    symbols=$(nm --demangle -- "$file" 2>/dev/null; nm --demangle --dynamic -- "$file" 2>/dev/null) || true
    ! grep -q ' T devreg_version$' <<<"$symbols" || continue # libdevreg itself
    if [[ $layout != *.symtab* ]]; then
      echo "$file: is stripped, which could hide an original; check its objects instead"
      faults=$((faults + 1))
    fi
    if ! $keep_mcast && grep -q 'common::registerMcastDevMemBuffer(.*shared_ptr' <<<"$symbols"; then
      echo "$file: passes multicast owners as shared_ptr; devreg's C++ names would corrupt its memory"
      faults=$((faults + 1))
    fi
    for original in "${!original_symbols[@]}"; do
      found=$(grep -Em1 "${original_symbols[$original]}" <<<"$symbols") || continue
      echo "$file: uses the original $original: ${found:19:200}"
      faults=$((faults + 1))
    done
    if grep -Eq "$devreg_calls" <<<"$symbols" ||
      { grep -Eq " U $mcast_function" <<<"$symbols" && [[ $layout == *'[libdevreg.so'* ]]; }; then
      echo "$file: calls devreg"
      users=$((users + 1))
    fi
  done
  ((faults == 0)) || die "these files do not show a complete swap"
  ((users > 0)) || die "none of these files calls devreg"
}

action=${1:-}
shift || true
keep_mcast=false
if [[ ${1:-} == --keep-mcast ]]; then
  keep_mcast=true
  shift
fi
case $action:$# in
  apply:1 | undo:1)
    [[ -d $1 ]] || die "$1 is not a folder"
    tree=$(readlink -f -- "$1")
    saved=$tree/.devreg-swap
    "$action"
    ;;
  check:[1-9]*) check "$@" ;;
  -h:0 | --help:0 | help:0) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
