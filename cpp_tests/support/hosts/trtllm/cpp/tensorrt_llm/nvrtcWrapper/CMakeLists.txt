add_library(nvrtc_wrapper_src STATIC nvrtcWrapper.cpp)
target_link_libraries(nvrtc_wrapper_src PUBLIC ${NVRTC_LIB} ${NVRTC_BUILTINS_LIB} ${NVPTX_LIB})
target_link_options(${SHARED_TARGET} PRIVATE LINKER:--undefined=host_compile)
target_link_libraries(${SHARED_TARGET} PUBLIC nvrtc_wrapper_src)
