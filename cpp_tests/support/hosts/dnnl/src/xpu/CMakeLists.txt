add_library(dnnl_xpu OBJECT storage.cpp)
