// Graphs, and the user objects that they own: rules C4, C6 and C7.
#include "driver.h"

namespace cuda_double {
namespace {

CUresult destroy_graph(const char* name, const void* graph) {
  return call(name, [&] {
    find_graph(graph);
    driver().graphs.erase(graph);
  });
}

auto find_user_object(CUuserObject object) {
  const auto found = driver().user_objects.find(object);
  require(found != driver().user_objects.end(), "C6: the caller owns no reference to this user object");
  return found;
}

}  // namespace

Graph& find_graph(const void* graph) { return lookup(driver().graphs, graph, "C4: not a live graph"); }

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return call(__func__,
              [&] { driver().graphs[output(executable) = new_handle<CUgraphExec>()] = find_graph(graph); });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return call(__func__, [&] { driver().graphs[output(clone) = new_handle<CUgraph>()] = find_graph(graph); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, [&] {
    const Graph& graph = find_graph(executable);
    for (Work work : graph.work) {
      work.stream = stream;
      // A launch keeps the graph's user objects until it has run.
      work.run = [run = work.run, objects = graph.objects] { run(); };
      enqueue(std::move(work));
    }
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy_graph(__func__, graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy_graph(__func__, executable); }

CUresult cuUserObjectCreate(CUuserObject* handle, void* data, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return call(__func__, [&] {
    require(destroy && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "C6: a bad user object");
    output(handle) = new_handle<CUuserObject>();
    const UserObject object(data, [destroy](void* pointer) { run_destructor(destroy, pointer); });
    while (count--) driver().user_objects.emplace(*handle, object);
  });
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  return call(__func__, [&] {
    while (count--) driver().user_objects.erase(find_user_object(object));
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  return call(__func__, [&] {
    find_graph(graph).objects.push_back(find_user_object(object)->second);
    while (flags == CU_GRAPH_USER_OBJECT_MOVE && count--)
      driver().user_objects.erase(find_user_object(object));
  });
}
