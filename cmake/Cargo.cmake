# Builds the library and the command with cargo, and defines devreg::devreg.

find_program(DEVREG_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
set(DEVREG_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Cargo's build folder")
set(DEVREG_RUST_TARGET "" CACHE STRING "Rust's name for the platform to cross-compile for")
set(DEVREG_PREBUILT_LIBRARY "" CACHE FILEPATH "Use this libdevreg.so instead of running cargo")
set(DEVREG_PREBUILT_COMMAND "" CACHE FILEPATH "Use this devreg command instead of running cargo")
mark_as_advanced(DEVREG_CARGO DEVREG_PREBUILT_LIBRARY DEVREG_PREBUILT_COMMAND)

# Adds a target that copies a file to `output`: `prebuilt` if it is set, else the file `name` that cargo
# makes from the remaining arguments. It always runs, since only cargo knows what is up to date.
function(devreg_add_cargo_target target output prebuilt profile name)
  if(prebuilt)
    set(built "${prebuilt}")
    set(cargo "")
  elseif(NOT DEVREG_CARGO)
    message(FATAL_ERROR "devreg is written in Rust, but cargo was not found. Install Rust, or set DEVREG_CARGO.")
  elseif(CMAKE_CROSSCOMPILING AND NOT DEVREG_RUST_TARGET)
    message(FATAL_ERROR "To cross-compile devreg, set DEVREG_RUST_TARGET, as in aarch64-unknown-linux-gnu.")
  else()
    cmake_path(APPEND DEVREG_CARGO_TARGET_DIR ${DEVREG_RUST_TARGET} ${profile} ${name} OUTPUT_VARIABLE built)
    set(cargo COMMAND "${DEVREG_CARGO}" ${ARGN} --profile ${profile} --locked --quiet --no-default-features
                      --target-dir "${DEVREG_CARGO_TARGET_DIR}")
    if(DEVREG_RUST_TARGET)
      list(APPEND cargo --target ${DEVREG_RUST_TARGET}
                        --config "target.${DEVREG_RUST_TARGET}.linker='${CMAKE_CXX_COMPILER}'")
    endif()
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
set(devreg_features "")
if(DEVREG_MANGLED_ALIASES)
  set(devreg_features --features mangled-aliases)
endif()
devreg_add_cargo_target(devreg_cargo "${devreg_library}" "${DEVREG_PREBUILT_LIBRARY}" release libdevreg.so
                        rustc --lib --crate-type cdylib ${devreg_features})

add_library(devreg::devreg SHARED IMPORTED GLOBAL)
set_target_properties(devreg::devreg PROPERTIES
  IMPORTED_LOCATION "${devreg_library}"
  IMPORTED_SONAME ${devreg_soname}
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(devreg::devreg devreg_cargo)

if(DEVREG_COMMAND)
  set(devreg_program "${PROJECT_BINARY_DIR}/bin/devreg")
  devreg_add_cargo_target(devreg_command "${devreg_program}" "${DEVREG_PREBUILT_COMMAND}" command devreg
                          build --bin devreg --features command)
endif()
