#include <sure.hpp>

// Runs once per request, and returns the reply.
static sure::Message hello(sure::Message request)
{
    std::string name(request.query("name").value_or("world"));
    return sure::Message("Hello, " + name + "!\n");
}

SURE_HANDLE(hello)
