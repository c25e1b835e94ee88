extern "C" int host_run();

int main() { return host_run(); }
