// A plugin that calls back into the test while dlopen holds the loader's lock.
extern "C" void run_in_constructor();

[[gnu::constructor]] static void start() { run_in_constructor(); }
