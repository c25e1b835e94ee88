# shellcheck shell=bash
# Fetch NVIDIA's 12.1 stub and a real driver library, which the real-driver tests skip without.
packages=(cuda-driver-dev_linux-64=12.1.105 cuda-compat-impl=575.57.08)
folder=$deps/nvidia-driver
if [[ ! -f $folder/.complete || $(<"$folder/.complete") != "${packages[*]}" ]]; then
  have micromamba || die "micromamba is missing; it fetches these from conda-forge"
  echo "dev: fetching ${packages[*]}" >&2
  rm -rf "$folder"
  MAMBA_REGISTER_ENVS=false XDG_CACHE_HOME=$deps/mamba micromamba create --quiet --yes --no-deps \
    --root-prefix "$deps/mamba" --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
  echo "${packages[*]}" >"$folder/.complete"
fi
