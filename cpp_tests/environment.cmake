# ctest reads this file before it runs any test, so every test inherits these settings.
# No folder can be made under /dev/null. A test therefore has a disk cache only if it names a folder itself:
# it neither writes to the user's home nor gets a kernel that another test compiled.
set(ENV{XDG_CACHE_HOME} /dev/null)
unset(ENV{DEVREG_CACHE_DIR})
