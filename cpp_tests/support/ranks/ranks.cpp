#include "ranks.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "../hang_limit.h"

namespace ranks {
namespace {

constexpr size_t kMaxBytes = 1024;

// Passes each round of messages on to all ranks, until one of them closes its socket.
void relay(const std::vector<int>& sockets) {
  for (;;) {
    std::string all;
    for (const int socket : sockets) {
      char message[kMaxBytes];
      const ssize_t size = recv(socket, message, sizeof message, 0);
      if (size <= 0) return;
      all.append(message, size);
    }
    for (const int socket : sockets) send(socket, all.data(), all.size(), MSG_NOSIGNAL);
  }
}

[[noreturn]] void be_rank(const Rank& self, const std::function<void(const Rank&)>& body) {
  alarm(support::kHangSeconds);
  SCOPED_TRACE("on rank " + std::to_string(self.rank));
  try {
    body(self);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure());
}

}  // namespace

int32_t Rank::operator()(const void* own, void* all, size_t bytes) const {
  const bool done = send(socket, own, bytes, MSG_NOSIGNAL) > 0 &&
                    recv(socket, all, bytes * size, 0) == static_cast<ssize_t>(bytes * size);
  return done ? 0 : kRankIsGone;
}

std::vector<std::string> Rank::exchange(const std::string& text) const {
  std::string own = text.substr(0, kMaxBytes - 1), all(kMaxBytes * size, '\0');
  own.resize(kMaxBytes);
  if ((*this)(own.data(), all.data(), kMaxBytes) != 0) throw std::runtime_error("another rank has ended");
  std::vector<std::string> texts;
  for (size_t index = 0; index < size; ++index) texts.emplace_back(&all[index * kMaxBytes]);
  return texts;
}

int run(uint32_t count, const std::function<void(const Rank&)>& body) {
  std::vector<int> sockets;
  std::vector<pid_t> children;
  std::fflush(nullptr);
  for (uint32_t rank = 0; rank < count; ++rank) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) != 0) throw std::runtime_error("socketpair failed");
    sockets.push_back(pair[0]);
    children.push_back(fork());
    if (children.back() < 0) throw std::runtime_error("fork failed");
    if (children.back() == 0) {
      for (const int socket : sockets) close(socket);
      be_rank({rank, count, pair[1]}, body);
    }
    close(pair[1]);
  }
  relay(sockets);
  // Shut down, not closed: closing with a message unread would discard the answer that a rank has yet to
  // read.
  for (const int socket : sockets) shutdown(socket, SHUT_RDWR);

  int killed = 0;
  for (uint32_t rank = 0; rank < count; ++rank) {
    int status = 0;
    waitpid(children[rank], &status, 0);
    close(sockets[rank]);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
      ++killed;
    } else if (WIFSIGNALED(status)) {
      ADD_FAILURE() << "rank " << rank << (WTERMSIG(status) == SIGALRM ? " hung" : " crashed");
    } else {
      EXPECT_EQ(WEXITSTATUS(status), 0) << "rank " << rank << " failed";
    }
  }
  return killed;
}

}  // namespace ranks
