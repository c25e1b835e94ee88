add_library(dnnl_common OBJECT version.cpp)
