add_library(idle_driver SHARED idle_driver.cpp)
target_link_libraries(idle_driver PUBLIC -Wl,--no-as-needed cuda_double)
