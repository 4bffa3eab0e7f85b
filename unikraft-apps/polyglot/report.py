import json
from collections import Counter


def handle(request):
    """Turns lines of a word and its count into JSON, the most common first."""
    rows = (line.rpartition(" ") for line in bytes(request.body).decode().split("\n") if line)
    counts = Counter({word: int(count) for word, _, count in rows})
    return json.dumps(dict(counts.most_common()), ensure_ascii=False) + "\n"
