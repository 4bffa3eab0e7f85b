#include <sure.hpp>

static sure::Message copy(sure::Message request)
{
    return sure::Message(std::string(request.begin(), request.end()));
}

SURE_HANDLE(copy)
