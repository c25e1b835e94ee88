set(SHARED_TARGET tensorrt_llm)
add_subdirectory(common)

add_library(${SHARED_TARGET} SHARED kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObj.cpp)
target_link_libraries(${SHARED_TARGET} PUBLIC tllm::common_mcast_registry)

add_subdirectory(nvrtcWrapper)
add_subdirectory(plugins)
add_subdirectory(worker)
