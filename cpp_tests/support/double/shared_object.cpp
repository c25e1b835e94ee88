#include "shared_object.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace cuda_double {
namespace {

constexpr uint64_t kObjectMagic = 0x656c62756f64;
static_assert(sizeof(ObjectHeader) <= SharedObject::kDataOffset);

// The double's own troubles end the test; they must not pass for the driver's.
void must(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

// Differs from getpid() in a PID namespace that has no /proc of its own.
pid_t pid_in_proc() {
  char text[16] = "";
  must(readlink("/proc/self", text, sizeof text - 1) > 0, "readlink");
  return std::atoi(text);
}

int reopen(pid_t process, int descriptor) {
  const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
  return ::open(path.c_str(), O_RDWR | O_CLOEXEC);
}

// The lock follows the descriptor through dup, mmap and sockets, and goes with its last copy.
bool lock_description(int descriptor, short type) {
  struct flock lock{};
  lock.l_type = type;
  return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

std::shared_ptr<SharedObject> adopt(int descriptor) {
  uint64_t magic = 0;
  if (pread(descriptor, &magic, sizeof magic, 0) == sizeof magic && magic == kObjectMagic) {
    lock_description(descriptor, F_RDLCK);
    return std::make_shared<SharedObject>(descriptor);
  }
  if (descriptor >= 0) close(descriptor);
  return nullptr;
}

}  // namespace

int SharedObject::new_slot() {
  const int descriptor = memfd_create("cuda_double", MFD_CLOEXEC);
  must(descriptor >= 0, "memfd_create");
  return descriptor;
}

std::shared_ptr<SharedObject> SharedObject::create(size_t data_size, int slot) {
  const int descriptor = slot < 0 ? new_slot() : reopen(pid_in_proc(), slot);
  must(descriptor >= 0, "open");
  if (!lock_description(descriptor, F_WRLCK)) {
    close(descriptor);
    return nullptr;
  }
  lock_description(descriptor, F_RDLCK);
  must(ftruncate(descriptor, 0) == 0 && ftruncate(descriptor, kDataOffset + data_size) == 0, "ftruncate");
  auto object = std::make_shared<SharedObject>(descriptor);
  object->header().magic = kObjectMagic;
  must(getrandom(&object->header().id, sizeof(uint64_t), 0) == sizeof(uint64_t), "getrandom");
  return object;
}

std::shared_ptr<SharedObject> SharedObject::open(int descriptor) {
  return adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

std::shared_ptr<SharedObject> SharedObject::open(const Locator& locator) {
  auto object = adopt(reopen(locator.process, locator.descriptor));
  return object && object->header().id == locator.id ? object : nullptr;
}

SharedObject::SharedObject(int owned_descriptor) : descriptor_(owned_descriptor) {
  void* header = mmap(nullptr, kDataOffset, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  must(header != MAP_FAILED, "mmap");
  header_ = static_cast<ObjectHeader*>(header);
}

SharedObject::~SharedObject() {
  munmap(header_, kDataOffset);
  close(descriptor_);
}

Locator SharedObject::locator() const { return {pid_in_proc(), descriptor_, header_->id}; }

}  // namespace cuda_double
