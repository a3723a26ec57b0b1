# What the CRM publishes at /openapi.json.
openapi: 3.1.0
info: {title: CRM, version: 0.1.0}
paths:
  /contacts:
    get:
      summary: List Contacts
      description: The contacts that have changed, oldest change first.
      operationId: list_contacts
      security:
      - HTTPBearer: []
      parameters:
      - name: after_revision
        in: query
        required: false
        schema: {type: integer, default: 0, title: After Revision}
      - name: limit
        in: query
        required: false
        schema: {type: integer, maximum: 100, minimum: 1, default: 20, title: Limit}
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Page'}
        '422':
          description: Validation Error
          content:
            application/json:
              schema: {$ref: '#/components/schemas/HTTPValidationError'}
  /contacts/{id}:
    put:
      summary: Save Contact
      operationId: save_contact
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema: {type: integer, title: Id}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Change'}
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Contact'}
        '422':
          description: Validation Error
          content:
            application/json:
              schema: {$ref: '#/components/schemas/HTTPValidationError'}
components:
  schemas:
    Change:
      properties:
        name: {type: string, title: Name}
        email:
          anyOf:
          - {type: string}
          - {type: 'null'}
          title: Email
      type: object
      required: [name]
      title: Change
    Contact:
      properties:
        name: {type: string, title: Name}
        email:
          anyOf:
          - {type: string}
          - {type: 'null'}
          title: Email
        id: {type: integer, title: Id}
        revision: {type: integer, title: Revision}
      type: object
      required: [name, id, revision]
      title: Contact
    HTTPValidationError:
      properties:
        detail:
          items: {$ref: '#/components/schemas/ValidationError'}
          type: array
          title: Detail
      type: object
      title: HTTPValidationError
    Page:
      properties:
        data:
          items: {$ref: '#/components/schemas/Contact'}
          type: array
          title: Data
        next:
          anyOf:
          - {type: integer}
          - {type: 'null'}
          title: Next
      type: object
      required: [data, next]
      title: Page
    ValidationError:
      properties:
        loc:
          items:
            anyOf:
            - {type: string}
            - {type: integer}
          type: array
          title: Location
        msg: {type: string, title: Message}
        type: {type: string, title: Error Type}
        input: {title: Input}
        ctx: {type: object, title: Context}
      type: object
      required: [loc, msg, type]
      title: ValidationError
  securitySchemes:
    HTTPBearer: {type: http, scheme: bearer}
