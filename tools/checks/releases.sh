# shellcheck shell=bash
# Check today's headers and library against the examples, blob and cache of each release in tests/releases.
need_test_tools
configure build/library -DBUILD_TESTING=OFF
build build/library >/dev/null

# A shallow clone lacks the release's commit, hence the archive. Where git has the commit, the two must agree.
check_archive() {
  local archive=$1 commit files
  commit=$(git get-tar-commit-id < <(gzip -dc "$archive") 2>/dev/null) || return 0
  git cat-file -e "$commit" 2>/dev/null || return 0
  mapfile -t files < <(tar -tf "$archive" | grep -v '/$')
  cmp -s <(git archive "$commit" "${files[@]}" | tar -xO) <(tar -xOf "$archive") ||
    die "$archive differs from commit $commit"
}

# lay_out RELEASE TREE: the release's files, with today's driver double, which stands for the machine.
lay_out() {
  local release=$1 tree=$2 cache=$2/stored/devreg-$UID
  rm -rf "$tree"
  mkdir -p "$tree/stored"
  tar -xf "$release/source.tar.gz" -C "$tree" --no-same-owner --touch
  cp -p tests/releases/{CMakeLists.txt,stored_data.cpp} "$tree"
  cp -rp cpp_tests/support/{double,emulate_*} "$tree/cpp_tests/support"
  cp "$release/registry.blob" "$tree/stored"
  (umask 077 && cp -r --no-preserve=mode "$release/cache" "$cache")
}

# All rounds share a build folder, so the double is built once. New dates make it rebuild the rest.
folder=$root/build/upgrade
for release in tests/releases/*/; do
  release=${release%/}
  version=$(basename "$release")
  check_archive "$release/source.tar.gz"
  for headers in "$version" today; do
    echo "The examples of $version, with the headers of $headers:"
    lay_out "$release" "$folder/source"
    if [[ $headers == today ]]; then
      rm -r "$folder/source/include"
      cp -r include "$folder/source"
    elif [[ -f $release/needs-a-rebuild ]]; then
      grep -v '^#' "$release/needs-a-rebuild" | (cd "$folder/source" && xargs rm -r)
    fi
    cmake -S "$folder/source" -B "$folder/build" --log-level=WARNING -DCMAKE_PREFIX_PATH="$debs/usr" \
      -DDEVREG_DEPS="$deps" -DDEVREG_LIBRARY="$root/build/library/lib/libdevreg.so.0" >/dev/null
    build "$folder/build" >/dev/null
    XDG_CACHE_HOME=/dev/null run_ctest "$folder/build" # no disk cache, since the tests count compiles
  done
  build/library/bin/devreg verify "$release/registry.blob"
done
