// The only file that includes gRPC's headers, which are slow to compile and to lint.
#include "unary.h"

#include <absl/synchronization/mutex.h>
#include <atomic>
#include <deque>
#include <err.h>
#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>
#include <optional>
#include <unary.grpc.pb.h>

namespace
{

using baseline::Function;
using baseline::Message;

constexpr int AWAITED_REQUESTS = 16;
constexpr int CONNECT_MS = 30000;

// Turns off features that cost time on every call.
constexpr std::pair<const char *, int> TUNING[] = {
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
};

// NOLINTBEGIN(misc-non-private-member-variables-in-classes): all of this is private to the file

// What the queue hands back.
struct Pending {
    virtual void complete(bool ok) = 0;
};

// Keeps what it has made, so that messages keep their memory. The warmest is taken first.
template <typename Item> struct Pool {
    std::deque<Item> all;
    std::vector<Item *> idle;

    Item &take()
    {
        if (idle.empty())
            return all.emplace_back(all.size());
        Item *item = idle.back();
        idle.pop_back();
        return *item;
    }
};

struct Request final : Pending {
    explicit Request(size_t place) : number(place)
    {
    }
    void await();
    void complete(bool ok) override;

    size_t number;
    bool answered = false;
    Message message;
    std::optional<grpc::ServerContext> context;
    std::optional<grpc::ServerAsyncResponseWriter<Message>> writer;
};

struct Call final : Pending {
    explicit Call(size_t)
    {
    }
    void complete(bool ok) override;

    uint64_t cookie = 0;
    unary_receiver *on_reply = nullptr;
    Message message;
    grpc::Status status;
    std::optional<grpc::ClientContext> context;
};

struct Interruption final : Pending {
    void complete(bool) override
    {
        is_queued = false;
    }

    std::atomic<bool> is_queued = false;
    grpc::Alarm alarm;
};

// NOLINTEND(misc-non-private-member-variables-in-classes)

struct Peer {
    std::unique_ptr<Function::Stub> stub;
    unary_receiver *on_reply;
};

struct State {
    grpc::ServerBuilder builder;
    std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
    Function::AsyncService service;
    std::unique_ptr<grpc::Server> server;
    unary_receiver *on_request = nullptr;
    std::vector<Peer> peers;
    Pool<Request> requests;
    Pool<Call> calls;
    Interruption interruption;
};

// Never destroyed: a server's destructor would wait for its open calls.
State &state()
{
    static State *const only = [] {
        // Debian builds Abseil with this debugging aid on.
        absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
        return new State;
    }();
    return *only;
}

gpr_timespec after(int ms)
{
    if (ms <= 0)
        return ms ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : gpr_inf_past(GPR_CLOCK_MONOTONIC);
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(ms, GPR_TIMESPAN));
}

void fill(Message &message, const unary_message &from)
{
    message.set_status(from.status);
    message.mutable_head()->assign(from.head, from.head_size);
    message.mutable_body()->assign(from.body, from.body_size);
}

void deliver(unary_receiver *receiver, uint64_t tag, const Message &message)
{
    const std::string &head = message.head(), &body = message.body();
    unary_message view = {message.status(), head.data(), body.data(), head.size(), body.size()};
    receiver(tag, &view);
}

void Request::await()
{
    answered = false;
    writer.emplace(&context.emplace());
    grpc::ServerCompletionQueue *queue = state().queue.get();
    state().service.RequestHandle(&*context, &message, &*writer, queue, queue, this);
}

void Request::complete(bool ok)
{
    if (answered) {
        writer.reset();
        context.reset();
        state().requests.idle.push_back(this);
        return;
    }
    if (!ok)
        errx(1, "the gRPC server has stopped");
    deliver(state().on_request, number, message);
    state().requests.take().await();
}

void Call::complete(bool)
{
    if (!status.ok())
        errx(1, "a gRPC call failed: %s", status.error_message().c_str());
    deliver(on_reply, cookie, message);
    context.reset();
    state().calls.idle.push_back(this);
}

} // namespace

void unary_serve(const char *address, unary_receiver *on_request)
{
    grpc::ServerBuilder &builder = state().builder;
    for (auto [name, value] : TUNING)
        builder.AddChannelArgument(name, value);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials());
    builder.RegisterService(&state().service);
    if (!(state().server = builder.BuildAndStart()))
        errx(1, "cannot serve gRPC at %s", address);
    state().on_request = on_request;
    for (int i = 0; i < AWAITED_REQUESTS; i++)
        state().requests.take().await();
}

void unary_reply(uint64_t request, const unary_message *reply)
{
    Request &open = state().requests.all[request];
    fill(open.message, *reply);
    open.answered = true;
    open.writer->Finish(open.message, grpc::Status::OK, &open);
}

void unary_dial(const char *address, unary_receiver *on_reply)
{
    std::vector<Peer> &peers = state().peers;
    grpc::ChannelArguments arguments;
    for (auto [name, value] : TUNING)
        arguments.SetInt(name, value);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100); // it may still be starting
    auto channel =
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
    if (!channel->WaitForConnected(after(CONNECT_MS)))
        errx(1, "no gRPC server answers at %s", address);
    peers.push_back({Function::NewStub(channel), on_reply});
}

void unary_call(size_t peer, uint64_t cookie, const unary_message *request)
{
    Peer &callee = state().peers[peer];
    Call &call = state().calls.take();
    call.cookie = cookie;
    call.on_reply = callee.on_reply;
    fill(call.message, *request);
    // The reader lives in the call's arena, and so outlasts this pointer.
    callee.stub->AsyncHandle(&call.context.emplace(), call.message, state().queue.get())
        ->Finish(&call.message, &call.status, &call);
}

bool unary_step(int timeout_ms)
{
    void *tag;
    bool ok;
    if (state().queue->AsyncNext(&tag, &ok, after(timeout_ms)) != grpc::CompletionQueue::GOT_EVENT)
        return false;
    static_cast<Pending *>(tag)->complete(ok);
    return true;
}

void unary_interrupt(void)
{
    Interruption &interruption = state().interruption;
    if (!interruption.is_queued.exchange(true))
        interruption.alarm.Set(state().queue.get(), after(0), &interruption);
}
