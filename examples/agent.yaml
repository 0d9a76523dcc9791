# Runs once it is signed: holdfast sign agent.yaml
apiVersion: holdfast.dev/v1alpha1
kind: Agent
metadata:
  name: inbox-triage
spec:
  holder: alice
  instructions: |
    You triage the holder's mail. Load the triage skill and follow it. Never send mail.
  prompt: Triage the inbox.
  trigger:
    every: 2h
  tools: [mail]
  skills:
    triage:
      SKILL.md: |
        ---
        name: triage
        description: Sort an inbox by what needs attention first, and write a report.
        ---

        1. List the mail, and read each message.
        2. Put each under one heading: Urgent, Needs a reply, For your information, or Can wait.
        3. Write the report to a new Markdown file under runs/, with one line for each message.
  policy:
    rules:
      - name: never-send
        tool: mail.send
        verdict: deny
