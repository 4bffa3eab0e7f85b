/* Plate detection: decodes a camera's picture, and announces the plate in it. */
#include "reader.h"

#include <png.h>
#include <stdlib.h>

int sure_init(void)
{
    return reader_load_font("font.txt") ? 0 : 1;
}

static sure_msg *refuse(int status, const char *reason)
{
    sure_msg *reply = sure_printf("%s\n", reason);
    sure_set_status(reply, status);
    return reply;
}

static bool parse_source(const char *source, struct sighting *sighting)
{
    char spot[10], period[10];
    int end = 0;
    if (sscanf(source, "cameras/%9[0-9]/%9[0-9]%n", spot, period, &end) != 2 || source[end])
        return false;
    sighting->spot = strtoul(spot, NULL, 10);
    sighting->period = strtoul(period, NULL, 10);
    return true;
}

static bool decode(sure_msg *picture, unsigned char gray[SIDE][SIDE])
{
    png_image image = {.version = PNG_IMAGE_VERSION};
    bool fits = png_image_begin_read_from_memory(&image, sure_data(picture), sure_size(picture)) &&
                image.width == SIDE && image.height == SIDE;
    image.format = PNG_FORMAT_GRAY;
    bool is_decoded = fits && png_image_finish_read(&image, &(png_color){0}, gray, 0, NULL);
    png_image_free(&image);
    return is_decoded;
}

sure_msg *sure_handle(sure_msg *request)
{
    static unsigned char gray[SIDE][SIDE]; /* nothing waits while it is in use */
    struct sighting sighting = {0};
    if (!parse_source(sure_topic(request) ?: sure_path(request) + 1, &sighting))
        return refuse(400, "send the picture to cameras/SPOT/PERIOD, which are numbers");
    if (!decode(request, gray))
        return refuse(422, "the picture is not a whole PNG of 150 by 150 pixels");
    enum reading reading = reader_read(gray, sighting.plate);
    if (reading == PLATE_UNREADABLE)
        return refuse(422, "the plate cannot be read");
    if (reading == NO_PLATE)
        return sure_printf("vacant\n");
    if (sure_publish("plates/read", message_of(&sighting, sizeof sighting)))
        return refuse(502, "the car may not have been charged; send the picture again");
    return sure_printf("%s\n", sighting.plate);
}
