/*
 * sure.h for C++17 and later. docs/languages.md is the reference.
 *
 * What takes a Message by value gives it away. What fails throws sure::Error.
 */
#ifndef SURE_HPP
#define SURE_HPP

#include "sure.h"
#include "sure_language.h"

#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace sure
{

/* Its code is the errno that sure.h gave. */
class Error : public std::system_error
{
  public:
    Error(int number, const char *call) : system_error(number, std::generic_category(), call)
    {
    }
};

namespace detail
{

inline void check(int result, const char *call)
{
    if (result < 0)
        throw Error(-result, call);
}

/* False for the one error that is an answer. */
inline bool check_unless(int answer, int result, const char *call)
{
    if (result != -answer)
        check(result, call);
    return result != -answer;
}

inline std::optional<std::string_view> optional(const char *text)
{
    return text ? std::optional<std::string_view>(text) : std::nullopt;
}

template <typename Duration> unsigned count(Duration duration)
{
    return duration.count() < 0 ? 0 : duration.count() > UINT_MAX ? UINT_MAX : duration.count();
}

/* Any string as an argument. C would cut one short at a NUL, so that is refused. */
class Text
{
  public:
    Text(const char *text) : pointer(text)
    {
    }
    Text(std::string_view text) : copy(text), pointer(copy.c_str())
    {
        check(text.find('\0') == text.npos ? 0 : -EINVAL, "a string with a NUL in it");
    }
    Text(const std::string &text) : Text(std::string_view(text))
    {
    }
    Text(const Text &) = delete;
    operator const char *() const
    {
        return pointer;
    }

  private:
    std::string copy;
    const char *pointer;
};

using Name = const Text &;

} // namespace detail

/* It must not outlive its handler. One that was moved from is empty, and false. */
class Message
{
  public:
    Message() = default;
    explicit Message(std::string_view body) : Message(zeros(body.size()))
    {
        body.copy(data(), body.size());
    }
    static Message zeros(size_t size)
    {
        return allocated(sure_alloc(size), "sure_alloc");
    }
    Message clone() const
    {
        return allocated(sure_clone(get()), "sure_clone");
    }

    /* To and from C. */
    static Message adopt(sure_msg *message) noexcept
    {
        Message adopted;
        adopted.owned.reset(message);
        return adopted;
    }
    sure_msg *get() const noexcept
    {
        return owned.get();
    }
    [[nodiscard]] sure_msg *release() noexcept
    {
        return owned.release();
    }
    explicit operator bool() const noexcept
    {
        return bool(owned);
    }

    char *data() noexcept
    {
        return static_cast<char *>(sure_data(get()));
    }
    size_t size() const noexcept
    {
        return sure_size(get());
    }
    char *begin() noexcept
    {
        return data();
    }
    char *end() noexcept
    {
        return data() + size();
    }
    std::string_view body() const noexcept
    {
        return {static_cast<const char *>(sure_data(get())), size()};
    }
    void resize(size_t size)
    {
        detail::check(sure_resize(get(), size), "sure_resize");
    }
    void append(std::string_view more)
    {
        detail::check(sure_append(get(), more.data(), more.size()), "sure_append");
    }

    std::string_view method() const noexcept
    {
        return sure_method(get());
    }
    std::string_view path() const noexcept
    {
        return sure_path(get());
    }
    std::optional<std::string_view> query(detail::Name name) const
    {
        return detail::optional(sure_query(get(), name));
    }
    std::optional<std::string_view> form(detail::Name name) const
    {
        return detail::optional(sure_form(get(), name));
    }
    std::optional<std::string_view> header(detail::Name name) const
    {
        return detail::optional(sure_header(get(), name));
    }
    std::vector<std::pair<std::string_view, std::string_view>> headers() const
    {
        std::vector<std::pair<std::string_view, std::string_view>> all;
        for (const char *name, *value; (name = sure_header_at(get(), all.size(), &value));)
            all.emplace_back(name, value);
        return all;
    }
    std::optional<std::string_view> client() const
    {
        return detail::optional(sure_client(get()));
    }
    std::optional<std::string_view> topic() const
    {
        return detail::optional(sure_topic(get()));
    }
    int status() const noexcept
    {
        return sure_status(get());
    }

    void set_status(int status)
    {
        detail::check(sure_set_status(get(), status), "sure_set_status");
    }
    void set_header(detail::Name name, detail::Name value)
    {
        detail::check(sure_set_header(get(), name, value), "sure_set_header");
    }
    void add_header(detail::Name name, detail::Name value)
    {
        detail::check(sure_add_header(get(), name, value), "sure_add_header");
    }
    void set_method(detail::Name method)
    {
        detail::check(sure_set_method(get(), method), "sure_set_method");
    }
    void set_path(detail::Name path)
    {
        detail::check(sure_set_path(get(), path), "sure_set_path");
    }
    void set_query(detail::Name name, detail::Name value)
    {
        detail::check(sure_set_query(get(), name, value), "sure_set_query");
    }
    void set_retained()
    {
        detail::check(sure_set_retained(get()), "sure_set_retained");
    }

  private:
    static Message allocated(sure_msg *message, const char *call)
    {
        detail::check(message ? 0 : -ENOMEM, call);
        return adopt(message);
    }

    struct Free {
        void operator()(sure_msg *message) const noexcept
        {
            sure_free(message);
        }
    };
    std::unique_ptr<sure_msg, Free> owned;
};

inline Message call(detail::Name function, Message request)
{
    sure_msg *reply;
    detail::check(sure_call(function, request.release(), &reply), "sure_call");
    return Message::adopt(reply);
}

struct Task {
    std::string function;
    Message message;                     /* the request, and afterwards the reply */
    std::chrono::milliseconds timeout{}; /* 0 for none of its own */
    std::error_code error{};
};

/* Makes the calls of an array or a vector of tasks at once. Returns whether all have replies. */
template <typename Tasks> bool call_all(Tasks &tasks)
{
    std::vector<sure_task> calls;
    calls.reserve(std::size(tasks));
    for (Task &task : tasks) {
        bool is_name = task.function.find('\0') == std::string::npos;
        calls.push_back({is_name ? task.function.c_str() : nullptr, task.message.release(),
                         detail::count(task.timeout), 0, nullptr});
    }
    int error = sure_call_all(calls.data(), calls.size());
    const sure_task *done = calls.data();
    for (Task &task : tasks) {
        task.message = Message::adopt(done->reply);
        task.error.assign(-done++->error, std::generic_category());
    }
    return !error;
}

inline void publish(detail::Name topic, Message event)
{
    detail::check(sure_publish(topic, event.release()), "sure_publish");
}

inline void sleep(std::chrono::milliseconds duration)
{
    detail::check(sure_sleep_ms(detail::count(duration)), "sure_sleep_ms");
}

/* A stream or a connection. Like a message, it must not outlive the handler that opened it. */
class Connection
{
  public:
    explicit Connection(sure_conn *connection) noexcept : owned(connection, Close{})
    {
    }
    sure_conn *get() const noexcept
    {
        return owned.get();
    }

    /* False once the peer has closed. */
    bool send(Message message) const
    {
        return detail::check_unless(EPIPE, sure_send(get(), message.release()), "sure_send");
    }
    /* Empty once the peer has closed and all has been received. */
    Message receive() const
    {
        sure_msg *message;
        detail::check_unless(EPIPE, sure_receive(get(), &message), "sure_receive");
        return Message::adopt(message);
    }
    void close()
    {
        detail::check(sure_close(owned.release()), "sure_close");
    }

  private:
    /* An exception leaves it to the handler's end, which knows whether to break it off. */
    struct Close {
        void operator()(sure_conn *connection) const noexcept
        {
            if (std::uncaught_exceptions() <= exceptions)
                sure_close(connection);
        }

      private:
        int exceptions = std::uncaught_exceptions();
    };
    std::unique_ptr<sure_conn, Close> owned;
};

inline Connection connect(detail::Name function, unsigned port)
{
    sure_conn *connection;
    detail::check(sure_connect(function, port, &connection), "sure_connect");
    return Connection(connection);
}

/* Replies now with `start`. The handler then returns an empty message. */
inline Connection stream(Message start)
{
    sure_conn *connection;
    detail::check(sure_stream(start.release(), &connection), "sure_stream");
    return Connection(connection);
}

namespace store
{

/* Empty if the key is absent. */
inline Message get(detail::Name key)
{
    sure_msg *value;
    detail::check_unless(ENOENT, sure_store_get(key, &value), "sure_store_get");
    return Message::adopt(value);
}

inline void put(detail::Name key, Message value, std::chrono::seconds ttl = {})
{
    detail::check(sure_store_put(key, value.release(), detail::count(ttl)), "sure_store_put");
}

inline void remove(detail::Name key)
{
    detail::check(sure_store_delete(key), "sure_store_delete");
}

/* False unless the key held `expected`. An empty message stands for absence, in both places. */
/* NOLINTNEXTLINE(bugprone-exception-escape): it is not the swap of std::swap */
inline bool swap(detail::Name key, const Message &expected, Message value,
                 std::chrono::seconds ttl = {})
{
    int result = sure_store_swap(key, expected.get(), value.release(), detail::count(ttl));
    return detail::check_unless(EAGAIN, result, "sure_store_swap");
}

/* A page of keys. Go on with the last as `after`, until there are none. */
inline std::vector<std::string> list(detail::Name prefix, detail::Name after = "")
{
    sure_msg *reply;
    detail::check(sure_store_list(prefix, after, &reply), "sure_store_list");
    Message page = Message::adopt(reply);
    std::vector<std::string> keys;
    for (const char *key = page.begin(); key < page.end(); key += keys.back().size() + 1)
        keys.emplace_back(key);
    return keys;
}

} // namespace store

namespace detail
{

/* In a catch block. */
inline void report(const char *what) noexcept
{
    const std::type_info *type = abi::__cxa_current_exception_type();
    const char *mangled = type ? type->name() : "exception";
    char *name = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
    std::fprintf(stderr, "uncaught %s%s%s\n", name ? name : mangled, *what ? ": " : "", what);
    std::free(name);
    sure_language_fail();
}

/* No exception may unwind into the library. Returns whether there was none. */
template <typename Code> bool guard(Code code) noexcept
{
    try {
        code();
        return true;
    } catch (const std::exception &exception) {
        report(exception.what());
    } catch (...) {
        report("");
    }
    return false;
}

inline sure_msg *handle(Message (*handler)(Message), sure_msg *request) noexcept
{
    sure_msg *reply = nullptr;
    guard([&] { reply = handler(Message::adopt(request)).release(); });
    return reply;
}

} // namespace detail

/* During SURE_INIT. `serve` runs on a fiber of its own for each connection to the port. */
template <void (*serve)(Connection &)> void listen(unsigned port)
{
    auto guarded = [](sure_conn *accepted) {
        detail::guard([accepted] {
            Connection connection(accepted);
            serve(connection);
        });
    };
    detail::check(sure_listen(port, guarded), "sure_listen");
}

} // namespace sure

/* Each names a function: sure::Message handler(sure::Message), void init(), void reseed(). */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SURE_HANDLE(handler)                                 \
    extern "C" sure_msg *sure_handle(sure_msg *sure_request) \
    {                                                        \
        return sure::detail::handle(handler, sure_request);  \
    }
#define SURE_INIT(init)                    \
    extern "C" int sure_init(void)         \
    {                                      \
        return !sure::detail::guard(init); \
    }
#define SURE_RESEED(reseed)               \
    extern "C" void sure_reseed(void)     \
    {                                     \
        if (!sure::detail::guard(reseed)) \
            std::exit(EXIT_FAILURE);      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
