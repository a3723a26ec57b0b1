"""Operations as models for any client of OpenAI's Chat Completions."""
