set(ARCH_LINUX_PATH linux)
function(install_public_packages component)
  install(TARGETS acl_rt atc DESTINATION ${ARCH_LINUX_PATH}/lib64 COMPONENT ${component})
endfunction()

install_public_packages(ge-executor)
install(TARGETS om2_executor DESTINATION ${ARCH_LINUX_PATH}/lib64 COMPONENT ge-executor)
