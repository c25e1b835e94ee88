add_library(common_src OBJECT mcastDevMemUtils.cpp)
