#include <sure.hpp>

#include <algorithm>

// Puts each word on a line of its own, in place.
static sure::Message split(sure::Message text)
{
    auto separates = [](unsigned char byte) { return std::isspace(byte) || std::ispunct(byte); };
    std::replace_if(text.begin(), text.end(), separates, '\n');
    return sure::call("count", std::move(text));
}

SURE_HANDLE(split)
