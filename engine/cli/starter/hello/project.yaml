# yaml-language-server: $schema=project.schema.json

# The store keeps the project's runs, state and sessions under this name.
name: starter

variables:
  greeting: {env: GREETING, default: Hello}
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, default: "", secret: true}
  modelName: {env: MODEL_NAME, default: granite}

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

operations:
  Greet:
    description: Greet someone by name.
    inputs:
      name: {type: string, description: Who to greet, default: world}
    steps:
      - log: Greeting {{ name }}
      - script: $greeting + ", " + $name + "!"

  Ask:
    description: Let a model answer a question, with another operation as its tool.
    entry: true
    inputs:
      question: {type: string, default: How many letters are in the word "workflow"?}
    steps:
      - agent:
          connection: Model
          model: "{{ modelName }}"
          prompt: "{{ question }}"
          tools: [Count Letters]

  Count Letters:
    description: Count the letters in a word.
    inputs:
      word: {type: string}
    steps:
      - script: Length($word)
