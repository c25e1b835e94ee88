int dnnl_version() { return 3; }
