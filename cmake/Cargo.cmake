# Builds the library and the command with cargo, and defines devreg::devreg.

find_program(DEVREG_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
set(DEVREG_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Cargo's build folder")
set(DEVREG_RUST_TARGET "" CACHE STRING "Rust's name for the platform to cross-compile for")
set(DEVREG_GLIBC "" CACHE STRING "Link with cargo-zigbuild, for this version of glibc and later")
set(DEVREG_PREBUILT_LIBRARY "" CACHE FILEPATH "Use this libdevreg.so instead of running cargo")
set(DEVREG_PREBUILT_COMMAND "" CACHE FILEPATH "Use this devreg command instead of running cargo")
set(DEVREG_CARGO_PROFILE release CACHE STRING "The Cargo profile that builds the library")
mark_as_advanced(DEVREG_CARGO DEVREG_CARGO_PROFILE DEVREG_PREBUILT_LIBRARY DEVREG_PREBUILT_COMMAND)
if(DEVREG_GLIBC AND NOT DEVREG_RUST_TARGET)
  set(DEVREG_RUST_TARGET ${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu)
endif()

# Sets `command` to the words that run cargo-zigbuild.
function(devreg_zigbuild command)
  find_program(DEVREG_CARGO_ZIGBUILD cargo-zigbuild)
  if(NOT DEVREG_CARGO_ZIGBUILD)
    message(FATAL_ERROR "DEVREG_GLIBC needs cargo-zigbuild and zig: pip install cargo-zigbuild ziglang")
  endif()
  # Both tools would otherwise keep their caches in the home folder.
  set(cache "${DEVREG_CARGO_TARGET_DIR}/zig")
  set(settings "CARGO=${DEVREG_CARGO}" "CARGO_ZIGBUILD_CACHE_DIR=${cache}" "ZIG_GLOBAL_CACHE_DIR=${cache}"
               "ZIG_LOCAL_CACHE_DIR=${cache}")
  if(SKBUILD) # pip has installed zig for its own Python
    list(APPEND settings "CARGO_ZIGBUILD_PYTHON_PATH=${Python_EXECUTABLE}")
  endif()
  set(${command} "${CMAKE_COMMAND}" -E env ${settings} "${DEVREG_CARGO_ZIGBUILD}" PARENT_SCOPE)
endfunction()

# Sets `command` to the cargo that builds for the chosen platform, and `options` to what selects it.
function(devreg_choose_cargo command options)
  set(cargo "${DEVREG_CARGO}")
  set(target "${DEVREG_RUST_TARGET}")
  set(selection "")
  if(NOT DEVREG_CARGO)
    message(FATAL_ERROR "devreg is written in Rust, but cargo was not found. Install Rust, or set DEVREG_CARGO.")
  elseif(DEVREG_GLIBC)
    devreg_zigbuild(cargo)
    set(selection --target ${target}.${DEVREG_GLIBC})
  elseif(target)
    set(selection --target ${target} --config "target.${target}.linker='${CMAKE_CXX_COMPILER}'")
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "To cross-compile devreg, set DEVREG_RUST_TARGET, as in aarch64-unknown-linux-gnu.")
  endif()
  set(${command} "${cargo}" PARENT_SCOPE)
  set(${options} "${selection}" PARENT_SCOPE)
endfunction()

# Adds a target that copies a file to `output`: `prebuilt` if it is set, else the file `name` that cargo
# makes from the remaining arguments. It always runs, since only cargo knows what is up to date.
function(devreg_add_cargo_target target output prebuilt profile name)
  if(prebuilt)
    set(built "${prebuilt}")
    set(cargo "")
  else()
    devreg_choose_cargo(command options)
    cmake_path(APPEND DEVREG_CARGO_TARGET_DIR ${DEVREG_RUST_TARGET} ${profile} ${name} OUTPUT_VARIABLE built)
    set(cargo COMMAND ${command} ${ARGN} ${options} --profile ${profile} --locked --quiet --no-default-features
                      --target-dir "${DEVREG_CARGO_TARGET_DIR}")
  endif()
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_target(${target} ALL
    ${cargo}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}" "${output}"
    BYPRODUCTS "${output}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building ${name} with cargo"
    VERBATIM)
endfunction()

set(devreg_soname libdevreg.so.0)
set(devreg_library "${PROJECT_BINARY_DIR}/lib/${devreg_soname}")
devreg_add_cargo_target(devreg_cargo "${devreg_library}" "${DEVREG_PREBUILT_LIBRARY}" ${DEVREG_CARGO_PROFILE}
                        libdevreg.so rustc --lib --crate-type cdylib)

add_library(devreg::devreg SHARED IMPORTED GLOBAL)
set_target_properties(devreg::devreg PROPERTIES
  IMPORTED_LOCATION "${devreg_library}"
  IMPORTED_SONAME ${devreg_soname}
  DEVREG_LICENSES "${PROJECT_SOURCE_DIR}/THIRD-PARTY-LICENSES"
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(devreg::devreg devreg_cargo)

if(DEVREG_COMMAND)
  set(devreg_program "${PROJECT_BINARY_DIR}/bin/devreg")
  devreg_add_cargo_target(devreg_command "${devreg_program}" "${DEVREG_PREBUILT_COMMAND}" command devreg
                          build --bin devreg --features command)
endif()
