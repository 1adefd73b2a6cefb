"""A user's program: both real SDKs, plain and streaming, configured by the environment alone. Prints the replies."""

import json

import anthropic
import openai

system = "You answer questions about a parcel service. Refunds are allowed within thirty days of delivery."
question = {"role": "user", "content": "Where is my parcel?"}
chat = {"model": "small", "max_tokens": 8, "messages": [{"role": "system", "content": system}, question]}
message = {"model": "small", "max_tokens": 8, "system": system, "messages": [question]}

completions = openai.OpenAI(api_key="openai-key-0123456789", max_retries=0).chat.completions
messages = anthropic.Anthropic(api_key="anthropic-key-0123456789", max_retries=0).messages

replies = [completions.create(**chat).choices[0].message.content]
chunks = completions.create(**chat, stream=True, stream_options={"include_usage": True})
replies.append("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
replies.append(messages.create(**message).content[0].text)
with messages.stream(**message) as stream:
    replies.append("".join(stream.text_stream))
print(json.dumps(replies))
