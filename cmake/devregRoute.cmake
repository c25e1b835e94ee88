# Defines devreg_route_nvrtc. See docs/route.md.

cmake_policy(PUSH)
cmake_policy(VERSION 3.20...4.0)

# Sets `result` to whether one of the remaining arguments, or a target that it links, is a static NVRTC.
function(_devreg_has_static_nvrtc result)
  set(${result} FALSE PARENT_SCOPE)
  set(pending ${ARGN})
  set(seen "")
  while(pending)
    list(POP_FRONT pending library)
    if(library MATCHES "(^|[/:]|lib|-l)nvrtc(_static(\\.alt)?(\\.a)?|\\.a)>*$")
      set(${result} TRUE PARENT_SCOPE)
    elseif(TARGET "${library}" AND NOT library IN_LIST seen)
      list(APPEND seen "${library}")
      foreach(property IMPORTED_LOCATION INTERFACE_LINK_LIBRARIES)
        get_property(value TARGET "${library}" PROPERTY ${property})
        list(APPEND pending ${value})
      endforeach()
    endif()
  endwhile()
endfunction()

# devreg_route_nvrtc(TARGET NVRTC_LIBRARY...)
# Links TARGET with these libraries, and puts devreg's cache in front of its NVRTC calls.
# For a static NVRTC it also adds the target TARGET_nvrtc, whose file must be shipped beside TARGET's.
function(devreg_route_nvrtc target)
  get_target_property(type ${target} TYPE)
  _devreg_has_static_nvrtc(is_static ${ARGN})
  # The copy of a static NVRTC goes beside the linked file, and an archive does not know where that is.
  if(type MATCHES "OBJECT|INTERFACE" OR (type STREQUAL STATIC_LIBRARY AND is_static))
    message(FATAL_ERROR "devreg_route_nvrtc: name the program or shared library that ${target} is linked into. "
                        "The calls of ${target} are then routed too.")
  elseif(ARGN MATCHES "(^|;)(PRIVATE|PUBLIC|INTERFACE)(;|$)")
    message(FATAL_ERROR "devreg_route_nvrtc: leave out ${CMAKE_MATCH_2}, and name only NVRTC's libraries.")
  elseif(NOT ARGN)
    message(FATAL_ERROR "devreg_route_nvrtc: name the NVRTC that ${target} links, as in CUDA::nvrtc.")
  endif()
  get_target_property(include devreg::devreg INTERFACE_INCLUDE_DIRECTORIES)
  set(route "${include}/devreg/route")

  # The project may have enabled only one of the two languages.
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/devreg_route/${target}")
  if(CMAKE_CXX_COMPILER_LOADED)
    set(extension cpp)
  else()
    set(extension c)
  endif()
  file(CONFIGURE OUTPUT "${stem}_route.${extension}" CONTENT "#include <devreg/route/nvrtc.c>\n")
  # A target of its own, so that it is position-independent whatever the host is. Only then does it see NVRTC's
  # own address, which tells devreg the file.
  add_library(${target}_route OBJECT "${stem}_route.${extension}")
  set_target_properties(${target}_route PROPERTIES POSITION_INDEPENDENT_CODE ON LINK_LIBRARIES "")
  target_include_directories(${target}_route SYSTEM BEFORE PRIVATE "${include}")
  target_compile_options(${target}_route PRIVATE -fno-lto)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_route>)

  file(READ "${route}/wrap.flags" flags)
  string(STRIP "${flags}" flags)
  string(REGEX REPLACE "[ \r\n]+" "," flags "${flags}")
  target_link_options(${target} PRIVATE "LINKER:${flags}")
  # target_link_libraries would have to match the form, with or without keywords, that the host uses.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${ARGN} devreg::devreg)
  if(type STREQUAL STATIC_LIBRARY)
    target_link_options(${target} INTERFACE "LINKER:${flags},--undefined=__wrap_nvrtcCompileProgram")
    foreach(library IN LISTS ARGN ITEMS devreg::devreg)
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:${library}>")
    endforeach()
  endif()

  if(is_static)
    file(CONFIGURE OUTPUT "${stem}_nvrtc.${extension}" CONTENT "typedef int devreg_empty;\n")
    add_library(${target}_nvrtc MODULE "${stem}_nvrtc.${extension}")
    # Only the helper process loads it, and that has neither the host's libraries nor a sanitizer's runtime.
    # The build id spares each start from hashing the file.
    set_target_properties(${target}_nvrtc PROPERTIES
      PREFIX lib OUTPUT_NAME ${target}-nvrtc LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:${target}>
      LINK_LIBRARIES "${ARGN};${CMAKE_DL_LIBS};m;rt;-pthread"
      COMPILE_OPTIONS -fno-sanitize=all
      LINK_OPTIONS "-fno-sanitize=all;-s;LINKER:--undefined=nvrtcCompileProgram,--no-undefined,--build-id")
    target_compile_definitions(${target}_route PRIVATE
      "DEVREG_STATIC_NVRTC_COPY=\"$<TARGET_FILE_NAME:${target}_nvrtc>\"")
    add_dependencies(${target} ${target}_nvrtc)
  endif()
endfunction()

cmake_policy(POP)
