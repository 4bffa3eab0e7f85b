// What test_languages.py asks of every language, and what test_cpp.py asks of this one.
#include <sure.hpp>

#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

using namespace std::literals;
using sure::Message;

static_assert(!std::is_copy_constructible_v<Message> && !std::is_copy_assignable_v<Message>);
static_assert(std::is_nothrow_move_constructible_v<Message>);

extern "C" sure_msg *twice(sure_msg *message);

namespace shop
{
struct Till {
    [[gnu::noinline]] static void jam()
    {
        std::abort();
    }
};
} // namespace shop

static int inits, reseeds, count;

template <typename... Parts> static Message text(const Parts &...parts)
{
    std::ostringstream all;
    (all << ... << parts);
    return Message(all.str());
}

static Message shout(Message message)
{
    for (char &letter : message)
        letter = char(std::toupper(static_cast<unsigned char>(letter)));
    return message;
}

static void serve(sure::Connection &connection)
{
    while (Message word = connection.receive())
        connection.send(shout(std::move(word)));
}

// Returns once four requests have come this far.
static void meet(int &arrived)
{
    for (arrived++; arrived < 4;)
        sure::sleep(1ms);
}

static Message show(Message request)
{
    Message reply = text(request.method(), ' ', request.query("q").value_or(""), ' ',
                         request.header("x-in"s).value_or(""));
    reply.set_status(201);
    reply.add_header("X-Out", "a");
    reply.add_header("X-Out"sv, "b");
    return reply;
}

static Message call(Message request)
{
    std::string to(request.query("to").value_or(""));
    request.set_path("/shout");
    try {
        return sure::call(to, std::move(request));
    } catch (const sure::Error &error) {
        return text("error ", error.code().value());
    }
}

static Message call_all(Message request)
{
    request.set_path("/shout");
    Message copy = request.clone();
    sure::Task tasks[] = {{"back", std::move(copy)}, {"nobody", std::move(request)}};
    sure::call_all(tasks);
    return text(tasks[0].message.body(), " error ", tasks[1].error.value());
}

static Message store(Message request)
{
    sure::store::put("k/1", std::move(request));
    Message old = sure::store::get("k/1");
    if (!sure::store::swap("k/1", old, Message("new")) ||
        sure::store::swap("k/1", old, Message("newer")))
        return {};
    Message reply =
        text(old.body(), ' ', sure::store::get("k/1").body(), ' ', sure::store::list("k/").at(0));
    sure::store::remove("k/1");
    return sure::store::get("k/1") ? Message() : std::move(reply);
}

static Message stream(Message request)
{
    sure::Connection parts = sure::stream(Message("a"));
    parts.send(Message("b"));
    if (request.query("fail"))
        throw std::runtime_error("half way");
    parts.send(Message("c"));
    return {};
}

static Message converse(Message request)
{
    sure::Connection connection = sure::connect("back", 7);
    connection.send(std::move(request));
    return connection.receive();
}

static Message publish(Message request)
{
    sure::publish("news/today", std::move(request));
    return sure::store::get("heard");
}

static Message surroundings(Message)
{
    std::cout << "a printed line\n";
    return text(inits, ' ', reseeds, ' ', std::getenv("GREETING"), ' ',
                std::ifstream("note.txt").rdbuf());
}

static Message wait_in_catch(Message request)
{
    static int arrived;
    try {
        try {
            throw std::runtime_error(std::string(request.body()));
        } catch (...) {
            meet(arrived);
            throw;
        }
    } catch (const std::exception &own) {
        return Message(own.what());
    }
}

static Message wait_in_unwinding(Message request)
{
    struct Waiter {
        int &seen;
        ~Waiter()
        {
            static int arrived;
            for (arrived++; arrived < 4;)
                sure_sleep_ms(1);
            seen = std::uncaught_exceptions();
        }
    };
    int before = std::uncaught_exceptions(), during = -1;
    try {
        Waiter waiter{during};
        throw std::runtime_error(std::string(request.body()));
    } catch (const std::exception &own) {
        return text(own.what(), ':', before, during, std::uncaught_exceptions());
    }
}

static Message fields(Message request)
{
    Message reply = text(request.form("a").value_or(""), ' ', request.client().value_or(""), '?');
    reply.resize(reply.size() - 1);
    reply.set_method("PUT");
    reply.set_query("q", "&");
    reply.set_header("X-A", "1");
    for (auto [name, value] : reply.headers())
        reply.append(text(' ', name, '=', value).body());
    return text(reply.body(), ' ', reply.method(), ' ', reply.query("q").value_or(""));
}

static const std::map<std::string_view, Message (*)(Message)> actions = {
    {"/show", show},
    {"/shout", shout},
    {"/call", call},
    {"/call_all", call_all},
    {"/store", store},
    {"/stream", stream},
    {"/connect", converse},
    {"/publish", publish},
    {"/surroundings", surroundings},
    {"/catch", wait_in_catch},
    {"/unwind", wait_in_unwinding},
    {"/fields", fields},
};

static Message handle(Message request)
{
    static int arrived;
    std::string_view path = request.path();
    if (auto topic = request.topic()) {
        sure::store::put("heard", text(request.body(), " on ", *topic));
        return Message("");
    }
    if (auto action = actions.find(path); action != actions.end())
        return action->second(std::move(request));
    if (path == "/count")
        return text(++count);
    if (path == "/twice")
        return Message::adopt(twice(request.release()));
    if (path == "/key")
        return sure::store::get(request.body());
    if (path == "/number")
        throw 7;
    if (path == "/crash")
        shop::Till::jam();
    if (path != "/meet")
        throw std::out_of_range("failed on purpose");
    meet(arrived);
    return request;
}

static void init()
{
    inits++;
    sure::listen<serve>(7);
}

SURE_HANDLE(handle)
SURE_INIT(init)
SURE_RESEED([] { reseeds++; })
