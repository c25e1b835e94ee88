import ctypes

devreg = ctypes.CDLL("libdevreg.so.0")
devreg.registerMcastDevMemBuffer.restype = None
devreg.findMcastDevMemBuffer.restype = ctypes.c_char_p

buffer, owner = ctypes.create_string_buffer(64), ctypes.create_string_buffer(b"found")
devreg.registerMcastDevMemBuffer(buffer, owner)
print(f"{devreg.findMcastDevMemBuffer(buffer).decode()}, library {devreg.devreg_version()}")
