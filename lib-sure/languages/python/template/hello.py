def handle(request):
    """Runs once per request, and returns the reply. A WSGI `app` would do too."""
    return f"Hello, {request.query('name', 'world')}!\n"
