add_library(nvrtc_wrapper_src OBJECT nvrtcWrapper.cpp)
target_include_directories(nvrtc_wrapper_src SYSTEM PRIVATE "${NVRTC_INCLUDE}")
