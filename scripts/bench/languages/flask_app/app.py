# mypy: ignore-errors
from flask import Flask, request

app = Flask(__name__)


@app.get("/")
@app.get("/<int:number>")
def greet(number: int = 0) -> str:
    return f"Hello, {request.args.get('name', 'world')}!\n"
